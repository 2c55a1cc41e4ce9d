/* ranks: 1 2 */
/* Probes, matched probes and the null process. */
#include "common.h"

int main(void) {
  start(MPI_THREAD_SINGLE);
  enum { LARGE = 300000 };
  int peer = size - 1 - rank, flag, word = 5, got = 0;
  unsigned char *out = patterned(LARGE, rank), *in = malloc(LARGE);
  MPI_Request requests[3];
  MPI_Message message;
  MPI_Status status;

  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, &status);
  CHECK(!flag);
  MPI_Barrier(WORLD);
  MPI_Isend(out, LARGE, MPI_BYTE, peer, 1, WORLD, &requests[0]);
  MPI_Isend(&word, 1, MPI_INT, peer, 2, WORLD, &requests[1]);
  MPI_Probe(peer, 2, WORLD, &status);
  CHECK(status.MPI_TAG == 2 && count_of(&status, MPI_INT) == 1);
  MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
  CHECK(status.MPI_SOURCE == peer && status.MPI_TAG == 1 && count_of(&status, MPI_BYTE) == LARGE);

  MPI_Mprobe(peer, MPI_ANY_TAG, WORLD, &message, &status);
  CHECK_EQ(status.MPI_TAG, 1);
  MPI_Iprobe(peer, 1, WORLD, &flag, MPI_STATUS_IGNORE);
  CHECK(!flag);
  MPI_Mrecv(in, LARGE, MPI_BYTE, &message, &status);
  CHECK(message == MPI_MESSAGE_NULL && status.MPI_SOURCE == peer && has_pattern(in, LARGE, peer));
  MPI_Improbe(peer, 2, WORLD, &flag, &message, &status);
  CHECK(flag);
  MPI_Imrecv(&got, 1, MPI_INT, &message, &requests[2]);
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
  CHECK_EQ(got, 5);

  MPI_Send(&word, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
  MPI_Irecv(&got, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
  MPI_Wait(&requests[0], &status);
  CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG && count_of(&status, MPI_INT) == 0);
  MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, &status);
  CHECK(message == MPI_MESSAGE_NO_PROC && status.MPI_SOURCE == MPI_PROC_NULL);
  MPI_Mrecv(&got, 1, MPI_INT, &message, &status);
  CHECK(message == MPI_MESSAGE_NULL && status.MPI_SOURCE == MPI_PROC_NULL && got == 5);
  free(out), free(in);
  return MPI_Finalize();
}
