/* ranks: 2; only: volley; fails: mismatched collectives: rank \d sent 4 bytes in MPI_Bcast */
/* Each rank takes itself for the root, in the only call on a communicator. MPI_Finalize finds what was left over. */
#include "forms.h"

int main(void) {
  MPI_Comm comm;
  start();
  MPI_Comm_dup(WORLD, &comm);
  MPI_Bcast(&size, 1, MPI_INT, rank, comm);
  MPI_Comm_free(&comm);
  return MPI_Finalize();
}
