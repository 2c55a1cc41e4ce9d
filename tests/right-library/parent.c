/* Calls MPI_Barrier, and runs its argument as a command. */
#include <mpi.h>
#include <stdlib.h>

int main(int count, char **words) {
  MPI_Init(&count, &words);
  MPI_Barrier(MPI_COMM_WORLD);
  int failed = count > 1 && system(words[1]);
  MPI_Finalize();
  return failed;
}
