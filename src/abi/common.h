typedef unsigned MPI_T_cb_safety;
typedef unsigned MPI_T_source_order;

/* Pointer constants, written with casts that no compiler warns of. */
#ifndef __cplusplus
#define VOLLEY_POINTER(type, value) ((type)(value))
#define VOLLEY_NULL(type) ((type)0)
#else
#define VOLLEY_POINTER(type, value) (reinterpret_cast<type>(value))
#if __cplusplus >= 201103L
#define VOLLEY_NULL(type) (static_cast<type>(nullptr))
#else
#define VOLLEY_NULL(type) (static_cast<type>(__null))
#endif
#endif

#define MPI_LONG_LONG MPI_LONG_LONG_INT
#define MPI_C_FLOAT_COMPLEX MPI_C_COMPLEX

#define MPI_BOTTOM VOLLEY_NULL(void *)
#define MPI_STATUSES_IGNORE MPI_STATUS_IGNORE
#define MPI_ERRCODES_IGNORE VOLLEY_NULL(int *)
#define MPI_ARGV_NULL VOLLEY_NULL(char **)
#define MPI_ARGVS_NULL VOLLEY_NULL(char ***)

#define MPI_T_ENUM_NULL VOLLEY_NULL(MPI_T_enum)
#define MPI_T_CVAR_HANDLE_NULL VOLLEY_NULL(MPI_T_cvar_handle)
#define MPI_T_PVAR_HANDLE_NULL VOLLEY_NULL(MPI_T_pvar_handle)
#define MPI_T_PVAR_SESSION_NULL VOLLEY_NULL(MPI_T_pvar_session)

#define MPI_NULL_COPY_FN VOLLEY_NULL(MPI_Copy_function *)
#define MPI_NULL_DELETE_FN VOLLEY_NULL(MPI_Delete_function *)
#define MPI_COMM_NULL_COPY_FN VOLLEY_NULL(MPI_Comm_copy_attr_function *)
#define MPI_COMM_NULL_DELETE_FN VOLLEY_NULL(MPI_Comm_delete_attr_function *)
#define MPI_TYPE_NULL_COPY_FN VOLLEY_NULL(MPI_Type_copy_attr_function *)
#define MPI_TYPE_NULL_DELETE_FN VOLLEY_NULL(MPI_Type_delete_attr_function *)
#define MPI_WIN_NULL_COPY_FN VOLLEY_NULL(MPI_Win_copy_attr_function *)
#define MPI_WIN_NULL_DELETE_FN VOLLEY_NULL(MPI_Win_delete_attr_function *)
#define MPI_CONVERSION_FN_NULL VOLLEY_NULL(MPI_Datarep_conversion_function *)
#define MPI_CONVERSION_FN_NULL_C VOLLEY_NULL(MPI_Datarep_conversion_function_c *)
