/* Runs the checks of sentinels.F90 in a program. */
#include <mpi.h>

void sentinels(void);

int main(void) {
  MPI_Init(0, 0);
  sentinels();
  return MPI_Finalize();
}
