/* ranks: 3; only: volley; limit: 20; fails: (?s)deadlock: rank 1 waits for rank 0, which has called MPI_Finalize.*MPI_Probe: receive from rank 0, any tag */
/* A rank waits for one that has finished. */
#include "check.h"

int main(void) {
  int rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) MPI_Probe(0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
