/* ranks: 3; only: volley */
/* A session that only one process opens does not keep the others from finalizing. */
#include "../check.h"

int main(void) {
  int rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) {
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    CHECK_EQ(MPI_Session_finalize(&session), MPI_SUCCESS);
  }
  return MPI_Finalize();
}
