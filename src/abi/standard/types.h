#include <stdint.h>

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Offset;
typedef MPI_Offset MPI_Count;
typedef int MPI_Fint;

typedef struct MPI_ABI_Comm *MPI_Comm;
typedef struct MPI_ABI_Datatype *MPI_Datatype;
typedef struct MPI_ABI_Errhandler *MPI_Errhandler;
typedef struct MPI_ABI_File *MPI_File;
typedef struct MPI_ABI_Group *MPI_Group;
typedef struct MPI_ABI_Info *MPI_Info;
typedef struct MPI_ABI_Message *MPI_Message;
typedef struct MPI_ABI_Op *MPI_Op;
typedef struct MPI_ABI_Request *MPI_Request;
typedef struct MPI_ABI_Session *MPI_Session;
typedef struct MPI_ABI_Win *MPI_Win;

typedef struct MPI_T_enum_t *MPI_T_enum;
typedef struct MPI_T_cvar_handle_t *MPI_T_cvar_handle;
typedef struct MPI_T_pvar_handle_t *MPI_T_pvar_handle;
typedef struct MPI_T_pvar_session_t *MPI_T_pvar_session;
typedef struct MPI_T_event_registration_t *MPI_T_event_registration;
typedef struct MPI_T_event_instance_t *MPI_T_event_instance;

typedef struct {
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
  int MPI_internal[5];
} MPI_Status;
typedef MPI_Status MPI_F08_status;

#define MPI_UNWEIGHTED VOLLEY_POINTER(int *, 10)
#define MPI_WEIGHTS_EMPTY VOLLEY_POINTER(int *, 11)
#define MPI_T_PVAR_ALL_HANDLES VOLLEY_POINTER(MPI_T_pvar_handle, 1)
#define MPI_DUP_FN VOLLEY_POINTER(MPI_Copy_function *, 1)
#define MPI_COMM_DUP_FN VOLLEY_POINTER(MPI_Comm_copy_attr_function *, 1)
#define MPI_TYPE_DUP_FN VOLLEY_POINTER(MPI_Type_copy_attr_function *, 1)
#define MPI_WIN_DUP_FN VOLLEY_POINTER(MPI_Win_copy_attr_function *, 1)
