/* ranks: 1 3; only: volley */
/* MPI_PROC_NULL may be a neighbour in any graph. It keeps its place in the buffers, and moves no data. */
#include "../check.h"

static int rank, size;

static int beside(int r, int side) {
  int other = side ? r + 1 : r - 1;
  return other >= 0 && other < size ? other : MPI_PROC_NULL;
}

static void check_line(MPI_Comm line) {
  int got[] = {-7, -7}, counts[] = {1, 1};
  MPI_Aint at[] = {0, 0}, places[] = {0, sizeof(int)};
  MPI_Datatype types[2];
  MPI_Neighbor_allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, line);
  for (int side = 0; side < 2; side++) {
    CHECK_EQ(got[side], beside(rank, side) == MPI_PROC_NULL ? -7 : beside(rank, side));
    got[side] = -7, types[side] = beside(rank, side) == MPI_PROC_NULL ? MPI_DATATYPE_NULL : MPI_INT;
  }
  MPI_Neighbor_alltoallw(&rank, counts, at, types, got, counts, places, types, line);
  for (int side = 0; side < 2; side++)
    CHECK_EQ(got[side], beside(rank, side) == MPI_PROC_NULL ? -7 : beside(rank, side));
  MPI_Comm_free(&line);
}

int main(void) {
  int index[8], edges[16], ones[] = {1, 1}, sources[2], destinations[2], weights[2];
  MPI_Comm line;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int r = 0; r < size; r++) index[r] = 2 * r + 2, edges[2 * r] = beside(r, 0), edges[2 * r + 1] = beside(r, 1);
  const int *mine = &edges[2 * rank];

  MPI_Graph_create(MPI_COMM_WORLD, size, index, edges, 0, &line);
  check_line(line);
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 2, mine, ones, 2, mine, ones, MPI_INFO_NULL, 0, &line);
  check_line(line);

  MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, (int[]){2}, mine, ones, MPI_INFO_NULL, 0, &line);
  MPI_Dist_graph_neighbors(line, 2, sources, weights, 2, destinations, weights);
  CHECK(destinations[0] == mine[0] && destinations[1] == mine[1]);
  MPI_Comm_free(&line);
  return MPI_Finalize();
}
