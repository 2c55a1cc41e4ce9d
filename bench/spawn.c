/* spawn ROUNDS: prints the milliseconds that it takes to spawn one process, exchange a number with it, and disconnect. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* Both sides send their number, and get the other's. */
static int meet(MPI_Comm *other, int own) {
  MPI_Sendrecv_replace(&own, 1, MPI_INT, 0, 0, 0, 0, *other, MPI_STATUS_IGNORE);
  MPI_Comm_disconnect(other);
  return own;
}

int main(int argc, char **argv) {
  MPI_Comm other;
  MPI_Init(&argc, &argv);
  MPI_Comm_get_parent(&other);
  if (other != MPI_COMM_NULL) {
    meet(&other, atoi(argv[1]));
    return MPI_Finalize();
  }
  int rounds = atoi(argv[1]);
  double start = MPI_Wtime();
  for (int round = 0; round < rounds; round++) {
    char number[16], *arguments[] = {number, NULL};
    snprintf(number, sizeof number, "%d", round);
    MPI_Comm_spawn(argv[0], arguments, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
    if (meet(&other, -1) != round) MPI_Abort(MPI_COMM_WORLD, 1);
  }
  printf("round %f\n", (MPI_Wtime() - start) / rounds * 1e3);
  return MPI_Finalize();
}
