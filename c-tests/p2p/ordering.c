/* ranks: 2 5 20 */
/* Messages of one sender never overtake each other, whatever their sizes and however full the transport is. */
#include "common.h"

enum { MESSAGES = 700, LARGEST = 100000 };

static int length(int i) { return i % 97 == 0 ? LARGEST : i % 13 == 0 ? 3000 : 1 + i % 5; }

int main(void) {
  start(MPI_THREAD_SINGLE);
  static MPI_Request requests[MESSAGES];
  static int out[MESSAGES + LARGEST], in[LARGEST], seen[64];
  for (int i = 0; i < MESSAGES + LARGEST; i++) out[i] = i;
  for (int i = 0; i < MESSAGES; i++) MPI_Isend(out + i, length(i), MPI_INT, 0, i % 3, WORLD, &requests[i]);
  for (int n = 0; rank == 0 && n < MESSAGES * size; n++) {
    MPI_Status status;
    int named = n % size, source = n % 2 && seen[named] < MESSAGES ? named : MPI_ANY_SOURCE;
    MPI_Recv(in, LARGEST, MPI_INT, source, MPI_ANY_TAG, WORLD, &status);
    int i = seen[status.MPI_SOURCE]++;
    CHECK(in[0] == i && in[length(i) - 1] == i + length(i) - 1 && status.MPI_TAG == i % 3);
    CHECK_EQ(count_of(&status, MPI_INT), length(i));
  }
  MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);

  /* Receives match in the order of posting, wildcards or not. */
  int got[4];
  if (rank == 0) {
    MPI_Irecv(&got[0], 1, MPI_INT, 1, 9, WORLD, &requests[0]);
    MPI_Irecv(&got[1], 1, MPI_INT, MPI_ANY_SOURCE, 8, WORLD, &requests[1]);
    MPI_Irecv(&got[2], 1, MPI_INT, 1, MPI_ANY_TAG, WORLD, &requests[2]);
    MPI_Irecv(&got[3], 1, MPI_INT, 1, 8, WORLD, &requests[3]);
  }
  MPI_Barrier(WORLD);
  for (int i = 0; rank == 1 && i < 4; i++) MPI_Send(&i, 1, MPI_INT, 0, i < 3 ? 8 : 9, WORLD);
  if (rank == 0) {
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    CHECK(got[0] == 3 && got[1] == 0 && got[2] == 1 && got[3] == 2);
  }
  return MPI_Finalize();
}
