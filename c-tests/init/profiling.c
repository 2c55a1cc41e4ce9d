/* ranks: 2 */
/* A profiler sees the program's calls, and none that the library makes for itself. */
#include "check.h"

static int sends, barriers;

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  sends++;
  return PMPI_Send(buf, count, datatype, dest, tag, comm);
}

int MPI_Barrier(MPI_Comm comm) {
  barriers++;
  return PMPI_Barrier(comm);
}

int main(int argc, char **argv) {
  int rank, value = 0;
  MPI_Comm copy;
  MPI_Init(&argc, &argv);
  MPI_Pcontrol(1, "any", 3);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  if (rank == 0) MPI_Send(&(int){42}, 1, MPI_INT, 1, 0, copy);
  if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, copy, MPI_STATUS_IGNORE);
  MPI_Bcast(&value, 1, MPI_INT, 1, copy);
  MPI_Barrier(copy);
  MPI_Comm_free(&copy);
  MPI_Finalize();
  CHECK(value == 42 && sends == (rank == 0) && barriers == 1);
  return 0;
}
