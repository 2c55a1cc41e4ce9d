/* Random topologies for the neighbourhood collectives. Ranks keep their numbers. */
#include "collective.h"

enum { DIMENSIONS = 2 };

/* A periodic dimension of one or two ranks gives the same neighbour on both sides. */
static MPI_Comm draw_grid(struct step *step, struct topology *topology) {
  const struct comm *comm = &step->comm;
  int columns = draw_divisor(&step->shared, comm->size);
  int sizes[DIMENSIONS] = {comm->size / columns, columns}, strides[DIMENSIONS] = {columns, 1}, periodic[DIMENSIONS];
  for (int d = 0; d < DIMENSIONS; d++) {
    periodic[d] = one_in(&step->shared, 2);
    int here = comm->me / strides[d] % sizes[d];
    for (int up = 0; up < 2; up++) {
      int there = here + (up ? 1 : -1), wrapped = (there + sizes[d]) % sizes[d];
      int rank = there == wrapped || periodic[d] ? comm->me + (wrapped - here) * strides[d] : MPI_PROC_NULL;
      topology->out[topology->out_count++] = (struct edge){rank, 2 * d + up};
      topology->in[topology->in_count++] = (struct edge){rank, 2 * d + !up};
    }
  }
  MPI_Comm grid;
  MPI_Cart_create(comm->handle, DIMENSIONS, sizes, periodic, false, &grid);
  trace("a grid of %d x %d, periodic %d %d", sizes[0], sizes[1], periodic[0], periodic[1]);
  return grid;
}

static MPI_Comm draw_graph(struct step *step, struct topology *topology) {
  const struct comm *comm = &step->comm;
  int *sources = NEW(step, int, comm->size), *destinations = NEW(step, int, comm->size),
      *weights = NEW(step, int, comm->size);
  const int *senders = permutation(step, &step->shared, comm->size);
  for (int i = 0; i < comm->size; i++) {
    const int *receivers = permutation(step, &step->shared, comm->size);
    for (int slot = 0, degree = below(&step->shared, comm->size + 1); slot < degree; slot++) {
      if (senders[i] == comm->me) {
        destinations[topology->out_count] = receivers[slot];
        topology->out[topology->out_count++] = (struct edge){receivers[slot], slot};
      }
      if (receivers[slot] == comm->me) {
        sources[topology->in_count] = senders[i];
        topology->in[topology->in_count++] = (struct edge){senders[i], slot};
      }
    }
  }
  MPI_Comm graph;
  MPI_Dist_graph_create_adjacent(comm->handle, topology->in_count, sources, weights, topology->out_count, destinations,
                                 weights, MPI_INFO_NULL, false, &graph);
  return graph;
}

/* Replaces the step's communicator, until the step ends, with one that has a topology. */
struct topology *draw_topology(struct step *step) {
  struct topology *topology = NEW(step, struct topology, 1);
  topology->in = NEW(step, struct edge, step->comm.size + 2 * DIMENSIONS);
  topology->out = NEW(step, struct edge, step->comm.size + 2 * DIMENSIONS);
  step->comm.handle = one_in(&step->shared, 2) ? draw_grid(step, topology) : draw_graph(step, topology);
  step_free_comm(step, step->comm.handle);
  return topology;
}
