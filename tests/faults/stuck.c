/* stuck SCENE: a program that does not end. A rank that computes does so for a minute. */
#include <signal.h>
#include <unistd.h>

#include "p2p/common.h"

enum { LARGE = 1 << 20 };

/* After traffic of every kind between nodes, all of which has to count as over, each rank sends to the next. */
static void ring(void) {
  unsigned char *out = patterned(LARGE, 0), *in = malloc(LARGE);
  int next = (rank + 1) % size;
  MPI_Win win;
  MPI_Request request;
  MPI_Sendrecv(out, LARGE, MPI_BYTE, next, 0, in, LARGE, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Isend(out, LARGE, MPI_BYTE, next, 1, WORLD, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Win_create(in, LARGE, 1, MPI_INFO_NULL, WORLD, &win);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
  MPI_Put(out, LARGE / 2, MPI_BYTE, next, 0, LARGE / 2, MPI_BYTE, win);
  MPI_Get(out + LARGE / 2, LARGE / 2, MPI_BYTE, next, LARGE / 2, LARGE / 2, MPI_BYTE, win);
  MPI_Win_unlock(next, win);
  MPI_Barrier(WORLD);
  MPI_Send(out, LARGE, MPI_BYTE, next, 5, WORLD);
}

int main(int argc, char **argv) {
  CHECK_EQ(argc, 2);
  start(MPI_THREAD_SINGLE);
  if (!strcmp(argv[1], "ring")) {
    ring();
  } else if (!strcmp(argv[1], "pair")) {
    if (rank < 2) MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 42, WORLD, MPI_STATUS_IGNORE);
  } else if (rank > 0) {
    MPI_Recv(NULL, 0, MPI_INT, 0, 42, WORLD, MPI_STATUS_IGNORE);
  } else {
    for (int other = 1; other < size; other++) MPI_Send(&rank, 1, MPI_INT, other, 43, WORLD);
    if (!strcmp(argv[1], "stopped-root")) raise(SIGSTOP);
    else CHECK(!strcmp(argv[1], "busy-root"));
  }
  sleep(60);
  return MPI_Finalize();
}
