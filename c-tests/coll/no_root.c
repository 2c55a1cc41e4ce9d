/* ranks: 2; only: volley; fails: (?s)(?=.*MPI_Bcast on pair, with root 0 and 4 bytes)(?=.*with root 1 and 4 bytes) */
/* Each rank takes the other for the root, so no message is sent. The report of the deadlock shows why. */
#include "forms.h"

int main(void) {
  MPI_Comm comm;
  start();
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_set_name(comm, "pair");
  MPI_Bcast(&size, 1, MPI_INT, !rank, comm);
  return MPI_Finalize();
}
