/* only: volley; fails: MPI_Send: MPI_COMM_WORLD cannot be used before MPI_Init \(MPI_ERR_OTHER\) */
#include "check.h"

int main(void) {
  MPI_Send("x", 1, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
  return 0;
}
