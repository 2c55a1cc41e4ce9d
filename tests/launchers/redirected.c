/* Makes an error with standard error redirected since before MPI_Init, as under pytest. Says so if the call returns. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
  dup2(fileno(tmpfile()), STDERR_FILENO);
  MPI_Init(&argc, &argv);
  if (MPI_Send(NULL, 0, MPI_INT, 99, 0, MPI_COMM_WORLD) != MPI_SUCCESS) puts("the error was returned");
  return MPI_Finalize();
}
