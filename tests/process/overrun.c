/* overrun BYTES: rank 1 receives so many bytes into a buffer that is four too short. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  int rank, bytes = argc == 2 ? atoi(argv[1]) : 8;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  char *buffer = calloc(rank == 0 ? bytes : bytes - 4, 1);
  if (rank == 0) MPI_Send(buffer, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv(buffer, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  free(buffer);
  return MPI_Finalize();
}
