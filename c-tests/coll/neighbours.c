/* ranks: 1 2 4 */
/* Neighbourhood collectives, where neighbours may be missing, repeated, or the rank itself. */
#include "forms.h"

enum { MOST = 6 };

/* Slot `i` gets block `blocks[i]` of rank `sources[i]`. The v and w forms fill the slots in reverse. */
static void check(MPI_Comm comm, int degree, const int *sources, const int *blocks) {
  int out[MOST], in[MOST], ones[MOST], forward[MOST], backward[MOST];
  MPI_Aint addresses[MOST], offsets[MOST];
  MPI_Datatype types[MOST];
  for (int i = 0; i < MOST; i++) {
    out[i] = value(rank, i, 0), ones[i] = 1, forward[i] = i, backward[i] = MOST - 1 - i, types[i] = MPI_INT;
    MPI_Get_address(&out[i], &addresses[i]), offsets[i] = backward[i] * sizeof(int);
  }
  for (int kind = 0; kind < 5; kind++) {
    memset(in, -1, sizeof in);
    if (kind == 0) CALL(Neighbor_allgather, neighbor_allgather, out, 1, MPI_INT, in, 1, MPI_INT, comm);
    if (kind == 1) CALL(Neighbor_allgatherv, neighbor_allgatherv, out, 1, MPI_INT, in, ones, backward, MPI_INT, comm);
    if (kind == 2) CALL(Neighbor_alltoall, neighbor_alltoall, out, 1, MPI_INT, in, 1, MPI_INT, comm);
    if (kind == 3)
      CALL(Neighbor_alltoallv, neighbor_alltoallv, out, ones, forward, MPI_INT, in, ones, backward, MPI_INT, comm);
    if (kind == 4)
      CALL(Neighbor_alltoallw, neighbor_alltoallw, MPI_BOTTOM, ones, addresses, types, in, ones, offsets, types, comm);
    for (int i = 0; i < MOST; i++) {
      int expected = i >= degree || sources[i] == MPI_PROC_NULL ? -1 : value(sources[i], kind < 2 ? 0 : blocks[i], 0);
      CHECK_EQ(in[kind == 0 || kind == 2 ? i : backward[i]], expected);
    }
  }
}

static void cartesian(int first_periodic) {
  const int opposite[] = {1, 0, 3, 2, 5, 4};
  int dims[3] = {0}, periods[3] = {first_periodic, 1, 1}, sources[MOST];
  MPI_Comm grid;
  MPI_Dims_create(size, 3, dims);
  MPI_Cart_create(WORLD, 3, dims, periods, 0, &grid);
  for (int d = 0; d < 3; d++) MPI_Cart_shift(grid, d, 1, &sources[2 * d], &sources[2 * d + 1]);
  check(grid, MOST, sources, opposite);
  MPI_Comm_free(&grid);
}

/* Each rank has two edges to the next, and one to itself between them. */
static void graph(void) {
  int next = (rank + 1) % size, previous = (rank + size - 1) % size;
  const int sources[] = {previous, rank, previous}, destinations[] = {next, rank, next}, weights[] = {1, 1, 1};
  MPI_Comm ring;
  MPI_Dist_graph_create_adjacent(WORLD, 3, sources, weights, 3, destinations, weights, MPI_INFO_NULL, 0, &ring);
  check(ring, 3, sources, (const int[]){0, 1, 2});
  MPI_Comm_free(&ring);
}

int main(void) {
  start();
  for (form = 0; form < FORMS; form++) cartesian(0), cartesian(1), graph();
  return MPI_Finalize();
}
