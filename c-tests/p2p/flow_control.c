/* ranks: 2; env: VOLLEY_UNEXPECTED_LIMIT=256K; only: volley */
/* A sender that outruns its receiver is slowed, yet the last of its messages can be received first. */
#include <sys/resource.h>

#include "common.h"

enum { MESSAGES = 30000, WORDS = 2048 };

static long peak_kib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

int main(void) {
  start(MPI_THREAD_SINGLE);
  static int words[MESSAGES + WORDS], in[WORDS];
  static MPI_Request requests[MESSAGES];
  for (int i = 0; i < MESSAGES + WORDS; i++) words[i] = i;
  MPI_Barrier(WORLD);
  long before = peak_kib();
  for (int i = 0; rank == 0 && i < MESSAGES; i++) MPI_Isend(words + i, WORDS, MPI_INT, 1, i, WORLD, &requests[i]);
  if (rank == 0) MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
  for (int i = MESSAGES - 1; rank == 1 && i >= 0; i--) {
    MPI_Recv(in, WORDS, MPI_INT, 0, i, WORLD, MPI_STATUS_IGNORE);
    CHECK(in[0] == i && in[WORDS - 1] == i + WORDS - 1);
  }
  /* The messages are 234 MiB in all. */
  CHECK(peak_kib() - before < 64 << 10);

  /* Once the queue has drained, small sends are buffered again. */
  MPI_Barrier(WORLD);
  MPI_Send(&rank, 1, MPI_INT, rank ^ 1, 0, WORLD);
  MPI_Recv(in, 1, MPI_INT, rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
  CHECK_EQ(in[0], rank ^ 1);
  return MPI_Finalize();
}
