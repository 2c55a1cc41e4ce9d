#include <stddef.h>

/* Libraries such as PETSc accept only the Open MPI that they were built with. For Open MPI 5, -DOMPI_MAJOR_VERSION=5. */
#define OPEN_MPI 1
#ifndef OMPI_MAJOR_VERSION
#define OMPI_MAJOR_VERSION 4
#endif
#if OMPI_MAJOR_VERSION == 4
#define OMPI_MINOR_VERSION 1
#else
#define OMPI_MINOR_VERSION 0
#endif
#define OMPI_RELEASE_VERSION 99

typedef ptrdiff_t MPI_Aint;
typedef int MPI_Fint;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wlong-long"
typedef long long MPI_Count;
typedef long long MPI_Offset;
#pragma GCC diagnostic pop

/* The tags are part of the names of C++ functions that take these types. */
typedef struct ompi_communicator_t *MPI_Comm;
typedef struct ompi_datatype_t *MPI_Datatype;
typedef struct ompi_errhandler_t *MPI_Errhandler;
typedef struct ompi_file_t *MPI_File;
typedef struct ompi_group_t *MPI_Group;
typedef struct ompi_info_t *MPI_Info;
typedef struct ompi_message_t *MPI_Message;
typedef struct ompi_op_t *MPI_Op;
typedef struct ompi_request_t *MPI_Request;
typedef struct ompi_instance_t *MPI_Session;
typedef struct ompi_win_t *MPI_Win;

typedef struct mca_base_var_enum_t *MPI_T_enum;
typedef struct ompi_mpit_cvar_handle_t *MPI_T_cvar_handle;
typedef struct mca_base_pvar_handle_t *MPI_T_pvar_handle;
typedef struct mca_base_pvar_session_t *MPI_T_pvar_session;
typedef struct ompi_mpit_event_registration_t *MPI_T_event_registration;
typedef struct ompi_mpit_event_instance_t *MPI_T_event_instance;

typedef struct ompi_status_public_t {
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
  int unused;
  size_t length;
} MPI_Status;

typedef struct ompi_f08_status_public_t {
  MPI_Fint MPI_SOURCE;
  MPI_Fint MPI_TAG;
  MPI_Fint MPI_ERROR;
  MPI_Fint internal[3];
} MPI_F08_status;

#define MPI_UNWEIGHTED VOLLEY_POINTER(int *, 2)
#define MPI_WEIGHTS_EMPTY VOLLEY_POINTER(int *, 3)
#define MPI_T_PVAR_ALL_HANDLES VOLLEY_POINTER(MPI_T_pvar_handle, -1)
extern MPI_Fint *MPI_F_STATUS_IGNORE;
extern MPI_Fint *MPI_F_STATUSES_IGNORE;
extern MPI_F08_status *MPI_F08_STATUS_IGNORE;
extern MPI_F08_status *MPI_F08_STATUSES_IGNORE;

int OMPI_C_MPI_DUP_FN(MPI_Comm, int, void *, void *, void *, int *);
int OMPI_C_MPI_COMM_DUP_FN(MPI_Comm, int, void *, void *, void *, int *);
int OMPI_C_MPI_TYPE_DUP_FN(MPI_Datatype, int, void *, void *, void *, int *);
int OMPI_C_MPI_WIN_DUP_FN(MPI_Win, int, void *, void *, void *, int *);
#define MPI_DUP_FN OMPI_C_MPI_DUP_FN
#define MPI_COMM_DUP_FN (&OMPI_C_MPI_COMM_DUP_FN)
#define MPI_TYPE_DUP_FN (&OMPI_C_MPI_TYPE_DUP_FN)
#define MPI_WIN_DUP_FN (&OMPI_C_MPI_WIN_DUP_FN)

#define MPI_CXX_COMPLEX MPI_CXX_FLOAT_COMPLEX
