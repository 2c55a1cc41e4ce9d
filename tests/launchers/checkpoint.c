/* Waits for SIGTERM, which rank 0 asks for by making the file `ready`, and then takes 2 s to write a checkpoint. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t signals;

static void count(int number) {
  (void)number;
  signals++;
}

int main(void) {
  int rank, mine, total;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  signal(SIGTERM, count);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) fclose(fopen("ready", "w"));
  while (!signals) usleep(10000);
  sleep(2);
  mine = signals;
  MPI_Reduce(&mine, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("checkpoint after %d signals\n", total);
  fflush(stdout);
  return MPI_Finalize();
}
