/* ranks: 2 64; only: volley */
/* Everyone exchanges with everyone, long enough for fastboxes to be taken and filled, and memory stays small. */
#include <sys/stat.h>
#include <unistd.h>

#include "common.h"

/* What the node's shared memory takes, in bytes. */
static long shared_memory(void) {
  for (int fd = 0; fd < 1024; fd++) {
    char path[64], name[64] = "";
    struct stat file;
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (readlink(path, name, sizeof name - 1) > 0 && strstr(name, "memfd:volley") && !fstat(fd, &file))
      return file.st_blocks * 512;
  }
  FAIL("there is no shared memory");
  return 0;
}

int main(void) {
  start(MPI_THREAD_SINGLE);
  enum { ROUNDS = 48, WORDS = 1500 };
  int out[WORDS], (*in)[WORDS] = malloc(size * sizeof *in);
  MPI_Request *requests = malloc(2 * size * sizeof *requests);
  for (int round = 0; round < ROUNDS; round++) {
    out[0] = out[WORDS - 1] = rank * ROUNDS + round;
    for (int peer = 0; peer < size; peer++) MPI_Irecv(in[peer], WORDS, MPI_INT, peer, 0, WORLD, &requests[peer]);
    for (int i = 0; i < size; i++) MPI_Isend(out, WORDS, MPI_INT, (rank + i) % size, 0, WORLD, &requests[size + i]);
    MPI_Waitall(2 * size, requests, MPI_STATUSES_IGNORE);
    for (int peer = 0; peer < size; peer++) CHECK(in[peer][0] == peer * ROUNDS + round && in[peer][WORDS - 1] == in[peer][0]);
  }
  MPI_Barrier(WORLD);
  CHECK(shared_memory() < size * (2L << 20));
  free(in), free(requests);
  return MPI_Finalize();
}
