/* ranks: 2; only: volley; fails: rank \d: MPI_Comm_rank: rank is a null pointer \(MPI_ERR_ARG\) */
#include "check.h"

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, NULL);
  MPI_Finalize();
  return 0;
}
