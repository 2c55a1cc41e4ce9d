/* ranks: 2; env: VOLLEY_TRANSPORT=tcp VOLLEY_UNEXPECTED_LIMIT=256K; only: volley */
/* Messages that were all started while their receiver was away do not flood it when it returns. */
#include <sys/resource.h>
#include <unistd.h>

#include "check.h"

enum { MESSAGES = 2000, WORDS = 16384 };

static long peak_mib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss >> 10;
}

int main(void) {
  static int words[MESSAGES + WORDS], in[WORDS];
  static MPI_Request requests[MESSAGES];
  int rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < MESSAGES + WORDS; i++) words[i] = i;
  MPI_Barrier(MPI_COMM_WORLD);
  long before = peak_mib();
  if (rank == 0) {
    for (int i = 0; i < MESSAGES; i++) MPI_Isend(words + i, WORDS, MPI_INT, 1, i, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < MESSAGES; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  } else {
    usleep(300000);
    for (int i = MESSAGES - 1; i >= 0; i--) {
      MPI_Recv(in, WORDS, MPI_INT, 0, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      CHECK_EQ(in[WORDS - 1], i + WORDS - 1);
    }
  }
  /* The messages are 125 MiB in all. */
  CHECK(peak_mib() - before < 60);
  return MPI_Finalize();
}
