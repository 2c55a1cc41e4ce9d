/* write PATH [OPTION...]: writes interleaved words through aggregators, checks them, and prints how each step ended.
   The options are "delete", "nothing" (do not write), "sync" (before closing), and hints as KEY=VALUE. */
#include "io/file.h"

enum { COUNT = 100000 };
static int data[COUNT], back[COUNT];

static void report(const char *step, int code) {
  char text[MPI_MAX_ERROR_STRING];
  int length;
  MPI_Error_string(code, text, &length);
  printf("%s: %s\n", step, code ? text : "ok");
}

int main(int argc, char **argv) {
  int mode = MPI_MODE_CREATE | MPI_MODE_RDWR, writes = 1, syncs = 0;
  MPI_File file;
  start();
  MPI_Info info = info_of("romio_cb_write", "enable");
  for (int i = 2; i < argc; i++) {
    char *value = strchr(argv[i], '=');
    if (value) *value = 0, MPI_Info_set(info, argv[i], value + 1);
    if (!strcmp(argv[i], "delete")) mode |= MPI_MODE_DELETE_ON_CLOSE;
    writes &= strcmp(argv[i], "nothing") != 0;
    syncs |= !strcmp(argv[i], "sync");
  }
  CHECK_EQ(MPI_File_open(MPI_COMM_WORLD, argv[1], mode, info, &file), MPI_SUCCESS);
  view(file, 4 * rank, MPI_INT, periodic(1, size + 1, MPI_INT));
  for (int i = 0; i < COUNT; i++) data[i] = i * size + rank;
  if (writes) {
    int code = MPI_File_write_all(file, data, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    report("write", code);
    MPI_File_read_at(file, 0, back, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(code || !memcmp(back, data, sizeof data));
  }
  if (syncs) report("sync", MPI_File_sync(file));
  report("close", MPI_File_close(&file));
  MPI_Info_free(&info);
  return MPI_Finalize();
}
