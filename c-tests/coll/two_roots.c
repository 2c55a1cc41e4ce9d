/* ranks: 2; only: volley; fails: MPI_Bcast (with root \d, but this rank called MPI_Bcast with root \d|went unused) */
/* Each rank takes itself for the root, so neither waits. They find out when they next meet; across nodes, with less detail. */
#include "forms.h"

int main(void) {
  start();
  MPI_Bcast(&size, 1, MPI_INT, rank, WORLD);
  return MPI_Finalize();
}
