/* Prints the nanoseconds of one call in an 8-byte ping-pong, as the median of many short runs. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { RUNS = 201, ROUNDS = 2000 };

static int ascending(const void *one, const void *other) {
  return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

int main(void) {
  int rank;
  long word = 0;
  double times[RUNS];
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int run = 0; run < RUNS; run++) {
    double began = MPI_Wtime();
    for (int round = 0; round < ROUNDS; round++) {
      if (rank == 1) MPI_Recv(&word, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      word++;
      MPI_Send(&word, 1, MPI_LONG, 1 - rank, 0, MPI_COMM_WORLD);
      if (rank == 0) MPI_Recv(&word, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    /* A rank makes two calls in a round. */
    times[run] = 1e9 * (MPI_Wtime() - began) / (2 * ROUNDS);
  }
  if (word != 2L * RUNS * ROUNDS) MPI_Abort(MPI_COMM_WORLD, 3);
  qsort(times, RUNS, sizeof *times, ascending);
  if (rank == 0) printf("%.1f\n", times[RUNS / 2]);
  return MPI_Finalize();
}
