/* ranks: 4; ft: ulfm; only: volley */
/* Nonblocking shrinks and agreements on several communicators, begun in any order, do not wait for the other ranks. */
#include "recovery.h"

int main(void) {
  start_tolerant();
  MPI_Comm old[] = {duplicate(WORLD), two_sides()}, smaller[2], voters = duplicate(WORLD);
  MPI_Request requests[2], agreement;
  int flag = ~(1 << rank), done;
  kill_rank(2, 10);
  if (rank == 1) MPIX_Comm_revoke(old[0]);
  if (rank == 3) OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
  for (int i = rank; i < rank + 2; i++) OK(MPIX_Comm_ishrink(old[i % 2], &smaller[i % 2], &requests[i % 2]));
  OK(MPIX_Comm_iagree(voters, &flag, &agreement));
  if (rank == 0) {
    OK(MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE));
    CHECK(!done);
    OK(MPI_Send(NULL, 0, MPI_INT, 3, 0, WORLD));
  }
  CHECK_ERROR(MPI_Wait(&agreement, MPI_STATUS_IGNORE), FAILED);
  CHECK_EQ(~flag, 1 + 2 + 8);
  for (int i = 0; i < 2; i++) OK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
  CHECK_EQ(group_from(MPI_Comm_group, smaller[0]), 1 + 2 + 8);
  CHECK_EQ(group_from(MPI_Comm_remote_group, smaller[1]), rank ? 1 : 2 + 8);
  for (int i = 0; i < 2; i++) {
    OK(MPI_Barrier(smaller[i]));
    MPI_Comm_free(&smaller[i]);
    MPI_Comm_free(&old[i]);
  }
  MPI_Comm_free(&voters);
  return finish(1);
}
