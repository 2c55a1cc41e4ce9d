/* ranks: 1 2 */
#include "check.h"

static MPI_Comm seen;
static int calls, seen_class, seen_size;

static void handler(MPI_Comm *comm, int *code, ...) {
  calls++;
  seen = *comm;
  seen_class = error_class(*code);
  MPI_Comm_size(*comm, &seen_size);
}

static void added_codes(MPI_Comm comm) {
  char text[MPI_MAX_ERROR_STRING];
  int class, code, len, flag, *last;
  MPI_Add_error_class(&class);
  MPI_Add_error_code(class, &code);
  CHECK(class > MPI_ERR_LASTCODE && code != class);
  CHECK(error_class(class) == class && error_class(code) == class);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &flag);
  CHECK(flag && *last >= class);
  MPI_Error_string(code, text, &len);
  CHECK_EQ(len, 0);
  MPI_Add_error_string(code, "the mesh is torn");
  MPI_Error_string(code, text, &len);
  CHECK(strcmp(text, "the mesh is torn") == 0 && len == 16);
  CHECK_EQ(MPI_Comm_call_errhandler(comm, code), MPI_SUCCESS);
  CHECK_EQ(seen_class, class);
}

int main(void) {
  MPI_Errhandler mine, got;
  MPI_Comm parent, child;
  int size;
  MPI_Init(NULL, NULL);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &got);
  CHECK(got == MPI_ERRORS_ARE_FATAL);
  MPI_Errhandler_free(&got);
  MPI_File_get_errhandler(MPI_FILE_NULL, &got);
  CHECK(got == MPI_ERRORS_RETURN);
  MPI_Errhandler_free(&got);

  MPI_Comm_dup(MPI_COMM_WORLD, &parent);
  MPI_Comm_create_errhandler(handler, &mine);
  MPI_Comm_set_errhandler(parent, mine);
  MPI_Comm_get_errhandler(parent, &got);
  CHECK(got == mine);
  MPI_Errhandler_free(&got);
  MPI_Errhandler_free(&mine);
  CHECK(mine == MPI_ERRHANDLER_NULL);

  /* The handler outlives its handles, and is inherited. */
  MPI_Comm_dup(parent, &child);
  MPI_Comm_free(&parent);
  MPI_Send("", 1, MPI_CHAR, size, 0, child);
  CHECK(calls == 1 && seen == child && seen_class == MPI_ERR_RANK && seen_size == size);

  added_codes(child);
  MPI_Comm_free(&child);
  MPI_Finalize();
  return 0;
}
