/* ranks: 7 */
/* A 3 by 2 grid that wraps in its first dimension, with one rank left over. */
#include "../comm/members.h"

static void walk(MPI_Comm grid, int rank) {
  int kind, ndims, dims[2], periods[2], at[2], other, source, dest;
  MPI_Topo_test(grid, &kind), MPI_Cartdim_get(grid, &ndims), MPI_Cart_get(grid, 2, dims, periods, at);
  CHECK(kind == MPI_CART && ndims == 2 && dims[0] == 3 && dims[1] == 2 && periods[0] && !periods[1]);
  CHECK(at[0] == rank / 2 && at[1] == rank % 2);
  MPI_Cart_coords(grid, 5, 2, at), MPI_Cart_rank(grid, (int[]){-2, 1}, &other);
  CHECK(at[0] == 2 && at[1] == 1 && other == 3);
  MPI_Cart_shift(grid, 0, 4, &source, &dest);
  CHECK(source == (rank + 4) % 6 && dest == (rank + 2) % 6);
  MPI_Cart_shift(grid, 1, 1, &source, &dest);
  CHECK(source == (rank % 2 ? rank - 1 : MPI_PROC_NULL) && dest == (rank % 2 ? MPI_PROC_NULL : rank + 1));

  CHECK_ERROR(MPI_Cart_rank(grid, (int[]){0, 2}, &other), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Cart_coords(grid, 6, 2, at), MPI_ERR_RANK);
  CHECK_ERROR(MPI_Cart_shift(grid, 2, 1, &source, &dest), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Graphdims_get(grid, &source, &dest), MPI_ERR_TOPOLOGY);
}

static void slice(MPI_Comm grid, int rank) {
  MPI_Comm part;
  int extent, periodic, at, ndims;
  MPI_Cart_sub(grid, (int[]){1, 0}, &part), MPI_Cart_get(part, 1, &extent, &periodic, &at);
  CHECK(extent == 3 && periodic && at == rank / 2);
  expect_peers(part, 3, rank % 2, 2);
  MPI_Cart_sub(grid, (int[]){0, 0}, &part), MPI_Cartdim_get(part, &ndims);
  CHECK(ndims == 0);
  expect_peers(part, 1, rank, 1);
}

int main(void) {
  MPI_Comm grid, copy;
  int dims[2] = {0, 0}, periods[2] = {1, 0}, mapped, kind;
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  int rank = rank_in(MPI_COMM_WORLD);
  MPI_Topo_test(MPI_COMM_WORLD, &kind);
  CHECK(kind == MPI_UNDEFINED);
  CHECK_ERROR(MPI_Cartdim_get(MPI_COMM_WORLD, &kind), MPI_ERR_TOPOLOGY);
  CHECK_ERROR(MPI_Dims_create(7, 2, (int[]){2, 0}), MPI_ERR_DIMS);
  CHECK_ERROR(MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){65536, 65536}, periods, 0, &grid), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){-1, -1}, periods, 0, &grid), MPI_ERR_DIMS);

  MPI_Dims_create(6, 2, dims);
  MPI_Cart_map(MPI_COMM_WORLD, 2, dims, periods, &mapped);
  MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, 0, &grid);
  CHECK(mapped == (rank < 6 ? rank : MPI_UNDEFINED) && (grid == MPI_COMM_NULL) == (rank == 6));
  if (rank < 6) {
    MPI_Comm_dup(grid, &copy), expect_peers(grid, 6, 0, 1);
    walk(copy, rank), slice(copy, rank);
    MPI_Comm_free(&copy);
  }
  return MPI_Finalize();
}
