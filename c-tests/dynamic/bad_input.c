/* ranks: 1 2; only: volley */
/* A spawn or a connection that cannot be made is an error at all ranks, and the job goes on. */
#include "dynamic.h"

static void fails_to_spawn(char *command, const char *wdir, const char *culprit) {
  int codes[] = {MPI_SUCCESS, MPI_SUCCESS}, len;
  char text[MPI_MAX_ERROR_STRING];
  MPI_Comm children;
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "wdir", wdir);
  int code = MPI_Comm_spawn(command, MPI_ARGV_NULL, 2, info, 0, WORLD, &children, codes);
  MPI_Info_free(&info);
  CHECK_ERROR(code, MPI_ERR_SPAWN);
  if (rank > 0) return;
  for (int i = 0; i < 2; i++) CHECK_ERROR(codes[i], MPI_ERR_SPAWN);
  MPI_Error_string(code, text, &len);
  if (!strstr(text, culprit)) FAIL("\"%s\" does not name %s", text, culprit);
}

int main(int argc, char **argv) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm comm;
  start_as(argv[0], MPI_THREAD_SINGLE);
  if (argc > 1) return greet(parent), finish();
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  fails_to_spawn("./missing-program", ".", "missing-program");
  fails_to_spawn("missing-program", ".", "missing-program");
  fails_to_spawn("/dev/null", ".", "/dev/null");
  fails_to_spawn(self, "missing-folder", "missing-folder");
  CHECK_ERROR(MPI_Comm_spawn(self, MPI_ARGV_NULL, 1, NONE, size, WORLD, &comm, MPI_ERRCODES_IGNORE), MPI_ERR_ROOT);
  CHECK(MPI_Comm_spawn(self, MPI_ARGV_NULL, -1, NONE, 0, WORLD, &comm, MPI_ERRCODES_IGNORE) != MPI_SUCCESS);

  CHECK_ERROR(MPI_Comm_connect("", NONE, 0, WORLD, &comm), MPI_ERR_PORT);
  CHECK_ERROR(MPI_Comm_connect("not a port", NONE, 0, WORLD, &comm), MPI_ERR_PORT);
  CHECK_ERROR(MPI_Comm_accept("not a port", NONE, 0, WORLD, &comm), MPI_ERR_PORT);
  if (rank == 0) MPI_Open_port(NONE, port), MPI_Close_port(port);
  CHECK_ERROR(MPI_Comm_connect(port, NONE, 0, WORLD, &comm), MPI_ERR_PORT);
  CHECK_ERROR(MPI_Comm_accept(port, NONE, 0, WORLD, &comm), MPI_ERR_PORT);
  CHECK_ERROR(MPI_Close_port(port), MPI_ERR_PORT);

  comm = spawn(WORLD, 1, "child");
  greet(comm);
  part(&comm);
  return finish();
}
