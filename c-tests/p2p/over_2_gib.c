/* ranks: 2; env: VOLLEY_SINGLE_COPY=auto; env: VOLLEY_SINGLE_COPY=never */
/* A message whose bytes no int can count. */
#include "common.h"

int main(void) {
  start(MPI_THREAD_SINGLE);
  int count = (1 << 28) + 3, step = 1 << 20;
  long *words = calloc(count, sizeof *words);
  MPI_Status status;
  for (int at = count - 1; rank == 0 && at >= 0; at -= step) words[at] = at;
  if (rank == 0) MPI_Send(words, count, MPI_LONG, 1, 0, WORLD);
  if (rank == 1) {
    MPI_Recv(words, count, MPI_LONG, 0, 0, WORLD, &status);
    CHECK(count_of(&status, MPI_LONG) == count && count_of(&status, MPI_BYTE) == MPI_UNDEFINED);
    for (int at = count - 1; at >= 0; at -= step) CHECK_EQ(words[at], at);
  }
  free(words);
  return MPI_Finalize();
}
