/* ranks: 2 3; env: LEVEL=single; env: LEVEL=multiple; only: volley */
/* Nonblocking and persistent collectives, small and large, finish on the other ranks while one is outside MPI. That one
 * is the root, and then is not. */
#include "progress.h"

enum { ROOT = 0, LARGE = 70001, MOST_RANKS = 3 };

static int persistent, count, counts[MOST_RANKS], offsets[MOST_RANKS], byte_offsets[MOST_RANKS];
/* Block `r` of `out` is what this rank has for rank `r`. */
static long *out, *in;
static MPI_Datatype types[MOST_RANKS];
/* Each rank receives from the previous one and sends to the next. */
static MPI_Comm ring;

/* Runs a collective if it is picked, and then evaluates `right`. Making a persistent request may block, so that comes
 * before the step. */
#define STEP(Name, name, right, ...) \
  if (picked(persistent ? #name "_init/%s" : "i" #name "/%s", count == LARGE ? "large" : "small")) { \
    MPI_Request request; \
    memset(in, -1, sizeof *in * size * count); \
    if (persistent) MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &request); \
    begin_step(); \
    if (persistent) MPI_Start(&request); \
    else MPI_I##name(__VA_ARGS__, &request); \
    end_step(1, &request); \
    EXPECT(right); \
    if (persistent) MPI_Request_free(&request); \
  }

static int has_block(int from, int to) { return holds(in, from, to, count, 1); }

/* Whether `in` has every rank's block for rank `to`. */
static int has_blocks(int to) {
  for (int from = 0; from < size; from++)
    if (!holds(in + offsets[from], from, to, count, 1)) return 0;
  return 1;
}

/* Whether `in` has the sum of the first `ranks` ranks' blocks for rank `to`. */
static int has_sum(int ranks, int to) {
  for (long i = 0; i < count; i++) {
    long sum = 0;
    for (int from = 0; from < ranks; from++) sum += word(from, to, i);
    if (in[i] != sum) return 0;
  }
  return 1;
}

static void movements(void) {
  const MPI_Datatype L = MPI_LONG;
  int leaf = rank != ROOT;
  STEP(Barrier, barrier, 1, WORLD)
  STEP(Bcast, bcast, !leaf || has_block(ROOT, 0), leaf ? in : out, count, L, ROOT, WORLD)
  STEP(Gather, gather, leaf || has_blocks(0), out, count, L, in, count, L, ROOT, WORLD)
  STEP(Gatherv, gatherv, leaf || has_blocks(0), out, count, L, in, counts, offsets, L, ROOT, WORLD)
  STEP(Scatter, scatter, has_block(ROOT, rank), out, count, L, in, count, L, ROOT, WORLD)
  STEP(Scatterv, scatterv, has_block(ROOT, rank), out, counts, offsets, L, in, count, L, ROOT, WORLD)
  STEP(Allgather, allgather, has_blocks(0), out, count, L, in, count, L, WORLD)
  STEP(Allgatherv, allgatherv, has_blocks(0), out, count, L, in, counts, offsets, L, WORLD)
  STEP(Alltoall, alltoall, has_blocks(rank), out, count, L, in, count, L, WORLD)
  STEP(Alltoallv, alltoallv, has_blocks(rank), out, counts, offsets, L, in, counts, offsets, L, WORLD)
  STEP(Alltoallw, alltoallw, has_blocks(rank), out, counts, byte_offsets, types, in, counts, byte_offsets, types, WORLD)
}

static void reductions(void) {
  const MPI_Datatype L = MPI_LONG;
  STEP(Reduce, reduce, rank != ROOT || has_sum(size, 0), out, in, count, L, MPI_SUM, ROOT, WORLD)
  STEP(Allreduce, allreduce, has_sum(size, 0), out, in, count, L, MPI_SUM, WORLD)
  STEP(Reduce_scatter, reduce_scatter, has_sum(size, rank), out, in, counts, L, MPI_SUM, WORLD)
  STEP(Reduce_scatter_block, reduce_scatter_block, has_sum(size, rank), out, in, count, L, MPI_SUM, WORLD)
  STEP(Scan, scan, has_sum(rank + 1, 0), out, in, count, L, MPI_SUM, WORLD)
  STEP(Exscan, exscan, rank == 0 || has_sum(rank, 0), out, in, count, L, MPI_SUM, WORLD)
}

static void neighbourhoods(int previous) {
  static const MPI_Aint zero[1];
  const MPI_Datatype L = MPI_LONG;
  STEP(Neighbor_allgather, neighbor_allgather, has_block(previous, 0), out, count, L, in, count, L, ring)
  STEP(Neighbor_allgatherv, neighbor_allgatherv, has_block(previous, 0), out, count, L, in, counts, offsets, L, ring)
  STEP(Neighbor_alltoall, neighbor_alltoall, has_block(previous, 0), out, count, L, in, count, L, ring)
  STEP(Neighbor_alltoallv, neighbor_alltoallv, has_block(previous, 0), out, counts, offsets, L, in, counts, offsets, L,
       ring)
  STEP(Neighbor_alltoallw, neighbor_alltoallw, has_block(previous, 0), out, counts, zero, types, in, counts, zero,
       types, ring)
}

static void duplicate(void) {
  MPI_Comm copy;
  MPI_Request request;
  int ranks = 1;
  begin_step();
  MPI_Comm_idup(WORLD, &copy, &request);
  end_step(1, &request);
  MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, copy);
  EXPECT(ranks == size);
  MPI_Comm_free(&copy);
}

static void set_count(int words) {
  count = words;
  for (int r = 0; r < size; r++) {
    counts[r] = count, offsets[r] = r * count, byte_offsets[r] = offsets[r] * sizeof(long), types[r] = MPI_LONG;
    for (long i = 0; i < count; i++) out[offsets[r] + i] = word(rank, r, i);
  }
}

int main(void) {
  start_job();
  CHECK(size <= MOST_RANKS);
  int previous = (rank + size - 1) % size, next = (rank + 1) % size, weight = 1;
  MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, &weight, 1, &next, &weight, MPI_INFO_NULL, 0, &ring);
  out = blank(size * LARGE), in = blank(size * LARGE);
  for (owner = 0; owner < 2; owner++) {
    for (order = 0; order < ORDERS; order++) {
      if (picked("comm_idup")) duplicate();
      for (int large = 0; large < 2; large++) {
        set_count(large ? LARGE : 3);
        for (persistent = 0; persistent < 2; persistent++) movements(), reductions(), neighbourhoods(previous);
      }
    }
  }
  free(out), free(in);
  MPI_Comm_free(&ring);
  return end_job();
}
