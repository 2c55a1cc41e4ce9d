/* ranks: 2 */
/* MPI_Finalize may come as late as a destructor. */
#include "check.h"

__attribute__((destructor)) static void finalize(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK_EQ(MPI_Finalize(), MPI_SUCCESS);
}

int main(void) { return MPI_Init(NULL, NULL); }
