/* ranks: 3; only: volley */
/* Arguments that the standard forbids, but whose meaning is plain, are no errors. */
#include "../check.h"

#define WORLD MPI_COMM_WORLD
static int rank, size;

static void null_statuses(void) {
  int got = -1;
  MPI_Request request;
  MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % size, 0, WORLD, &request);
  MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, NULL), MPI_Waitall(1, &request, NULL);
  CHECK(got == (rank + size - 1) % size && request == MPI_REQUEST_NULL);
}

static void reductions(void) {
  int value = rank + 1;
  unsigned char byte = 100 * rank, result;
  MPI_Reduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, 0, WORLD);
  CHECK_EQ(value, rank == 0 ? 6 : rank + 1);
  MPI_Reduce_local(&value, &value, 1, MPI_INT, MPI_SUM);
  CHECK_EQ(value, rank == 0 ? 12 : 2 * rank + 2);
  MPI_Allreduce(&byte, &result, 1, MPI_BYTE, MPI_MAX, WORLD);
  CHECK_EQ(result, 200);
  MPI_Allreduce(&byte, &result, 1, MPI_BYTE, MPI_SUM, WORLD);
  CHECK_EQ(result, 300 % 256);
}

static void groups_and_grids(void) {
  int members, dims[] = {-1, -1}, periods[2], coords[] = {-1, -1};
  MPI_Comm made;
  MPI_Group all, rest;
  MPI_Comm_split(WORLD, rank == 0 ? -1 : -2, 0, &made), MPI_Comm_size(made, &members), MPI_Comm_free(&made);
  CHECK_EQ(members, rank == 0 ? 1 : 2);
  MPI_Comm_group(WORLD, &all), MPI_Group_excl(all, 2, (int[]){1, 1}, &rest), MPI_Group_size(rest, &members);
  CHECK_EQ(members, 2);
  MPI_Cart_create(WORLD, 2, (int[]){3, 1}, (int[]){0, 0}, 0, &made);
  MPI_Cart_get(made, 1, dims, periods, coords);
  CHECK(dims[0] == 3 && dims[1] == -1 && coords[0] == rank && coords[1] == -1);
  MPI_Cart_coords(made, 2, 1, coords);
  CHECK(coords[0] == 2 && coords[1] == -1);
  MPI_Comm_free(&made), MPI_Group_free(&all), MPI_Group_free(&rest);
}

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &size);
  null_statuses(), reductions(), groups_and_grids();
  return MPI_Finalize();
}
