/* ranks: 4; only: volley; limit: 20; fails: (?s)deadlock: the cycle is rank 0 -> rank 1 -> rank 0.*MPI_Recv: receive from rank 1, tag 42, on solver.*near miss, with another tag: 4 bytes from rank 1, tag 43.*MPI_Ssend: send to rank 0, tag 43, on solver.*ranks 2-3 +MPI_Barrier on solver */
/* Two ranks disagree on a tag, while the others wait for them. */
#include "check.h"

int main(void) {
  int rank, word = 0;
  MPI_Comm comm;
  MPI_Init(NULL, NULL);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_name(comm, "solver");
  MPI_Comm_rank(comm, &rank);
  if (rank == 0) MPI_Recv(&word, 1, MPI_INT, 1, 42, comm, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Ssend(&word, 1, MPI_INT, 0, 43, comm);
  MPI_Barrier(comm);
  return MPI_Finalize();
}
