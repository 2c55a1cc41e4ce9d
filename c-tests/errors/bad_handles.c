/* only: volley; only: mpich */
#include "check.h"

static void expect_text(int code, const char *part) {
  char text[MPI_MAX_ERROR_STRING];
  int len;
  MPI_Error_string(code, text, &len);
  if (!strstr(text, part)) FAIL("\"%s\" lacks \"%s\"", text, part);
}

static void ignore(MPI_Win *win, int *code, ...) { (void)win, (void)code; }

static void stale_handles(void) {
  MPI_Info first, stale, other;
  int keys;
  MPI_Info_create(&first);
  stale = first;
  MPI_Info_free(&first);
  for (int round = 0; round < 1000; round++) {
    MPI_Info_create(&other);
    CHECK_ERROR(MPI_Info_get_nkeys(stale, &keys), MPI_ERR_INFO);
    MPI_Info_free(&other);
  }
}

static void removals(void) {
  int class, code, unused;
  MPI_Add_error_class(&class);
  MPI_Add_error_code(class, &code);
  MPI_Add_error_string(code, "mine");
  CHECK_ERROR(MPI_Remove_error_class(class), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Remove_error_code(code), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Add_error_string(MPI_ERR_RANK, "mine"), MPI_ERR_ARG);
  CHECK(!MPI_Remove_error_string(code) && !MPI_Remove_error_code(code) && !MPI_Remove_error_class(class));
  CHECK_ERROR(MPI_Error_class(code, &unused), MPI_ERR_ARG);
}

int main(void) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Errhandler for_windows;
  void *block;
  int size;
  MPI_Get_library_version(version, &size);
  CHECK(strncmp(version, "Volley", 6) == 0);
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);

  CHECK_ERROR(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
  CHECK_ERROR(MPI_Comm_size(MPI_INT, &size), MPI_ERR_COMM);
  CHECK_ERROR(MPI_Comm_size(0, &size), MPI_ERR_COMM);
  CHECK_ERROR(MPI_Comm_free(&world), MPI_ERR_COMM);
  CHECK_ERROR(MPI_Alloc_mem((MPI_Aint)1 << 62, MPI_INFO_NULL, &block), MPI_ERR_NO_MEM);
  CHECK_ERROR(MPI_Free_mem(&size), MPI_ERR_BASE);
  MPI_Win_create_errhandler(ignore, &for_windows);
  CHECK_ERROR(MPI_Comm_set_errhandler(MPI_COMM_WORLD, for_windows), MPI_ERR_ERRHANDLER);
  MPI_Errhandler_free(&for_windows);

  /* Each code keeps its own message. */
  int null_comm = MPI_Comm_size(MPI_COMM_NULL, &size);
  int null_buffer = MPI_Send(NULL, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  int negative = MPI_Send(&size, -3, MPI_INT, 0, 0, MPI_COMM_WORLD);
  expect_text(null_comm, "MPI_Comm_size: comm is MPI_COMM_NULL");
  expect_text(null_buffer, "MPI_Send: buf is a null pointer");
  expect_text(negative, "count is -3, but must not be negative (MPI_ERR_COUNT)");
  expect_text(MPI_ERR_RANK, "invalid rank");

  stale_handles();
  removals();
  MPI_Finalize();
  return 0;
}
