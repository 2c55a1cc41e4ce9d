/* ranks: 1 2; only: volley; fails: MPI_Type_contiguous: .* after MPI_Finalize */
#include "check.h"

int main(void) {
  MPI_Datatype type;
  MPI_Init(NULL, NULL);
  MPI_Finalize();
  MPI_Type_contiguous(2, MPI_INT, &type);
  return 0;
}
