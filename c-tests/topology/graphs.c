/* ranks: 4 */
/* Graphs keep their edges in order, repeats and loops included. Distributed ones reach both ends of each edge. */
#include "../comm/members.h"

#define WORLD MPI_COMM_WORLD

static int rank;

static void whole(void) {
  const int index[] = {3, 3, 4}, edges[] = {2, 0, 2, 1};
  int nodes, count, got_index[3], got[4], mapped;
  MPI_Comm graph;
  CHECK_ERROR(MPI_Graph_create(WORLD, 2, index, edges, 0, &graph), MPI_ERR_ARG);
  MPI_Graph_map(WORLD, 3, index, edges, &mapped), MPI_Graph_create(WORLD, 3, index, edges, 0, &graph);
  CHECK(mapped == (rank < 3 ? rank : MPI_UNDEFINED) && (graph == MPI_COMM_NULL) == (rank == 3));
  if (rank == 3) return;
  MPI_Graphdims_get(graph, &nodes, &count), MPI_Graph_get(graph, 3, 4, got_index, got);
  CHECK(nodes == 3 && count == 4 && !memcmp(got_index, index, sizeof index) && !memcmp(got, edges, sizeof edges));
  MPI_Graph_neighbors_count(graph, 1, &count), MPI_Graph_neighbors(graph, 2, 4, got);
  CHECK(count == 0 && got[0] == 1 && got[1] == 0);
  CHECK_ERROR(MPI_Graph_neighbors_count(graph, 3, &count), MPI_ERR_RANK);
  expect_peers(graph, 3, 0, 1);
}

/* The edge from r to the next rank weighs 10 + r. */
static void expect_ring(MPI_Comm graph, int with_weights) {
  int kind, in, out, weighted, source, dest, weights[2] = {-1, -1}, heard;
  MPI_Topo_test(graph, &kind), MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
  CHECK(kind == MPI_DIST_GRAPH && in == 1 && out == 1 && weighted == with_weights);
  MPI_Dist_graph_neighbors(graph, 1, &source, &weights[0], 1, &dest, &weights[1]);
  CHECK(source == (rank + 3) % 4 && dest == (rank + 1) % 4);
  CHECK(weights[0] == (weighted ? 10 + source : -1) && weights[1] == (weighted ? 10 + rank : -1));
  MPI_Neighbor_allgather(&rank, 1, MPI_INT, &heard, 1, MPI_INT, graph);
  CHECK(heard == source);
  expect_peers(graph, 4, 0, 1);
}

static void distributed(void) {
  int before = (rank + 3) % 4, after = (rank + 1) % 4, in = 10 + before, out = 10 + rank, one = 1;
  MPI_Comm graph;
  MPI_Dist_graph_create_adjacent(WORLD, 1, &before, &in, 1, &after, &out, MPI_INFO_NULL, 0, &graph);
  expect_ring(graph, 1);
  MPI_Dist_graph_create(WORLD, 1, &rank, &one, &after, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &graph);
  expect_ring(graph, 0);
  /* One rank describes all the edges. */
  MPI_Dist_graph_create(WORLD, rank == 2 ? 4 : 0, (int[]){3, 2, 1, 0}, (int[]){1, 1, 1, 1}, (int[]){0, 3, 2, 1},
                        rank == 2 ? (int[]){13, 12, 11, 10} : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &graph);
  expect_ring(graph, 1);

  /* Everyone adds a loop to rank 0. */
  MPI_Dist_graph_create(WORLD, 1, (int[]){0}, &one, (int[]){0}, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &graph);
  MPI_Dist_graph_neighbors_count(graph, &in, &out, &one);
  CHECK(in == (rank ? 0 : 4) && out == in);
  MPI_Comm_free(&graph);
  CHECK_ERROR(MPI_Dist_graph_create_adjacent(WORLD, 1, (int[]){4}, &in, 0, NULL, &out, MPI_INFO_NULL, 0, &graph),
              MPI_ERR_RANK);
}

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  rank = rank_in(WORLD);
  whole();
  distributed();
  return MPI_Finalize();
}
