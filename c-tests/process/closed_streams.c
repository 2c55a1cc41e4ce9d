/* ranks: 3; env: CLOSED=before; env: CLOSED=after; only: volley */
/* A program closes its standard streams, before or after MPI_Init, and prints all the same. That harms nothing. */
#include <errno.h>
#include <unistd.h>

#include "check.h"

/* A failed check has nowhere to print, so it shows as the exit status. */
static void close_streams(const char *when) {
  for (int fd = 0; fd < 3 && !strcmp(getenv("CLOSED"), when); fd++) close(fd);
}

static void print(void) {
  for (int fd = 0; fd < 3; fd++) CHECK(write(fd, "noise\n", 6) < 0 && errno == EBADF);
}

int main(void) {
  int size, sum;
  MPI_File file;
  MPI_Offset bytes;
  close_streams("before");
  MPI_Init(NULL, NULL);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  /* UCX accepts connections on a thread of its own, at any time. So they are made before the streams are closed. */
  MPI_Alltoall(MPI_IN_PLACE, 1, MPI_INT, (int[3]){0}, 1, MPI_INT, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  close_streams("after");
  int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  CHECK_EQ(MPI_File_open(MPI_COMM_WORLD, "empty", mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
  for (int step = 0; step < 100; step++) {
    print();
    MPI_Allreduce(&step, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(sum, size * step);
  }
  MPI_File_get_size(file, &bytes);
  CHECK_EQ(bytes, 0);
  MPI_File_close(&file);
  return MPI_Finalize();
}
