/* Prints what the launcher has said about the job. */
#include <mpi.h>
#include <stdio.h>

static int attribute(int key) {
  int *value, found;
  MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
  return found ? *value : -1;
}

int main(void) {
  MPI_Init(NULL, NULL);
  printf("program %d in a universe of %d\n", attribute(MPI_APPNUM), attribute(MPI_UNIVERSE_SIZE));
  return MPI_Finalize();
}
