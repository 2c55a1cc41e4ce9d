/* connected SCENE: a job spawns two processes of the same program, and then hangs or is merely slow. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
  MPI_Comm other;
  int rank, value = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_get_parent(&other);
  int is_child = other != MPI_COMM_NULL;
  if (!is_child) MPI_Comm_spawn(argv[0], argv + 1, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);

  if (!strcmp(argv[1], "cycle")) {
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 0, 7, other, MPI_STATUS_IGNORE);
    sleep(60);
  } else if (!strcmp(argv[1], "anyone")) {
    if (is_child) MPI_Barrier(other);
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 7, other, MPI_STATUS_IGNORE);
  } else if (!strcmp(argv[1], "slow-child") || !strcmp(argv[1], "busy-child")) {
    if (is_child && rank == 1) sleep(argv[1][0] == 's' ? 5 : 60);
    MPI_Barrier(other);
  } else if (!strcmp(argv[1], "gone")) {
    if (!is_child) MPI_Recv(&value, 1, MPI_INT, 1, 7, other, MPI_STATUS_IGNORE);
  } else if (!strcmp(argv[1], "polling")) {
    for (; !value; usleep(10000)) MPI_Iprobe(0, 7, other, &value, MPI_STATUS_IGNORE);
  } else if (!strcmp(argv[1], "slow-end")) {
    if (is_child) sleep(5);
  }
  return MPI_Finalize();
}
