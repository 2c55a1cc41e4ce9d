/* only: mpich */
/* The names that MPI-3 removed still work, and so do the markers, which overrule the data's own bounds. */
#include "check.h"

int main(void) {
  MPI_Datatype marked, twice;
  MPI_Aint lb, ub, extent, places[2];
  int pair[2];
  MPI_Init(NULL, NULL);
  MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-3, 0, 6}, (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &marked);
  MPI_Type_hvector(2, 1, 9, marked, &twice);
  MPI_Type_lb(twice, &lb);
  MPI_Type_ub(twice, &ub);
  MPI_Type_extent(twice, &extent);
  CHECK(lb == -3 && ub == 15 && extent == 18);
  MPI_Type_free(&twice);

  MPI_Address(&pair[0], &places[0]);
  MPI_Address(&pair[1], &places[1]);
  MPI_Type_hindexed(2, (int[]){1, 1}, places, MPI_INT, &twice);
  MPI_Type_lb(twice, &lb);
  CHECK(lb == (MPI_Aint)pair && MPI_Aint_add(lb, sizeof(int)) == places[1]);
  MPI_Type_free(&twice);
  MPI_Type_free(&marked);
  return MPI_Finalize();
}
