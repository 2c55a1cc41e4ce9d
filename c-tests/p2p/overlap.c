/* ranks: 2; only: volley */
/* A large message arrives while its sender, or its receiver, stays out of MPI, whichever way they first try. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <sys/uio.h>
#include <unistd.h>

#include "common.h"

enum { LARGE = 3 << 20 };

int main(void) {
  start(MPI_THREAD_SINGLE);
  MPI_Comm node;
  int neighbours;
  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_size(node, &neighbours);
  if (neighbours < 2) return MPI_Comm_free(&node), MPI_Finalize();

  volatile int *received;
  MPI_Win win;
  MPI_Aint bytes;
  int unit;
  MPI_Win_allocate_shared(sizeof *received, 1, MPI_INFO_NULL, node, &received, &win);
  MPI_Win_shared_query(win, 0, &bytes, &unit, &received);
  *received = 0;

  /* This needs the kernel's leave to read the sender's memory. */
  long sender[2] = {getpid(), (long)&unit};
  MPI_Bcast(sender, 2, MPI_LONG, 0, WORLD);
  struct iovec here = {&bytes, 1}, there = {(void *)sender[1], 1};
  int allowed = process_vm_readv(sender[0], &here, 1, &there, 1, 0) == 1;
  MPI_Bcast(&allowed, 1, MPI_INT, 1, WORLD);
  for (int round = 1; allowed && round <= 12; round++) {
    unsigned char *data = patterned(LARGE, rank ? 0 : round);
    MPI_Request request;
    int flag;
    if (round % 2 && rank == 0) {
      MPI_Send(data, LARGE, MPI_BYTE, 1, 0, WORLD);
      *received = round;
    } else if (round % 2) {
      MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
      MPI_Irecv(data, LARGE, MPI_BYTE, 0, 0, WORLD, &request);
      while (*received < round) usleep(100);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      CHECK(has_pattern(data, LARGE, round));
    } else if (rank == 0) {
      MPI_Isend(data, LARGE, MPI_BYTE, 1, 0, WORLD, &request);
      for (int tests = 0; tests < round % 3 * 20; tests++) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
      while (*received < round) usleep(100);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
      MPI_Recv(data, LARGE, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
      CHECK(has_pattern(data, LARGE, round));
      *received = round;
    }
    free(data);
    MPI_Barrier(WORLD);
  }
  MPI_Win_free(&win);
  MPI_Comm_free(&node);
  return MPI_Finalize();
}
