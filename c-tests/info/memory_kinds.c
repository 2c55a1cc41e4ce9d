/* only: volley; env: VOLLEY_MEMORY_ALLOC_KINDS=cuda:device,mpi:alloc_mem VOLLEY_INITIAL_ERRHANDLER=abort */
/* Every object reports the kinds of memory of its session, or of the world model. */
#include "check.h"

static const char *KINDS = "mpi_memory_alloc_kinds";

static void expect(MPI_Info info, const char *key, const char *expected) {
  char value[200] = "";
  MPI_Info_get_string(info, key, &(int){sizeof value}, value, &(int){0});
  if (strcmp(value, expected)) FAIL("%s is \"%s\", not \"%s\"", key, value, expected);
  if (info != MPI_INFO_ENV) MPI_Info_free(&info);
}

static void objects(MPI_Comm comm, const char *expected) {
  MPI_Info info;
  MPI_Win win;
  MPI_File file;
  MPI_Comm_get_info(comm, &info);
  expect(info, KINDS, expected);
  MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
  MPI_Win_get_info(win, &info);
  expect(info, KINDS, expected);
  MPI_Win_free(&win);
  MPI_File_open(comm, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_get_info(file, &info);
  expect(info, KINDS, expected);
  MPI_File_close(&file);
}

static void in_session(const char *request, const char *expected) {
  MPI_Info info;
  MPI_Session session;
  MPI_Group group;
  MPI_Comm comm;
  MPI_Info_create(&info);
  if (request) MPI_Info_set(info, KINDS, request);
  MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Info_free(&info);
  MPI_Session_get_info(session, &info);
  expect(info, KINDS, expected);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "kinds", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  objects(comm, expected);
  MPI_Comm_free(&comm);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
}

int main(void) {
  MPI_Init(NULL, NULL);
  expect(MPI_INFO_ENV, KINDS, "cuda:device,mpi:alloc_mem");
  expect(MPI_INFO_ENV, "mpi_initial_errhandler", "mpi_errors_abort");
  objects(MPI_COMM_WORLD, "mpi,system,mpi:alloc_mem");
  in_session(NULL, "mpi,system,mpi:alloc_mem");
  in_session("system", "mpi,system");
  in_session("mpi:other, mpi:win_allocate:alloc_mem ,rocm", "mpi,system,mpi:win_allocate:alloc_mem");
  MPI_Finalize();
  return 0;
}
