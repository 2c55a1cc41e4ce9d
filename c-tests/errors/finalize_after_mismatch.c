/* ranks: 2 3 6; limit: 20; only: volley */
/* One rank skips a barrier and the others get an error from it. Then all finalize, and the job ends. */
#include "../check.h"

int main(void) {
  int rank, finalized;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  if (rank != 1) CHECK_ERROR(MPI_Barrier(MPI_COMM_WORLD), MPI_ERR_NOT_SAME);
  MPI_Finalize(), MPI_Finalized(&finalized);
  CHECK(finalized);
  return 0;
}
