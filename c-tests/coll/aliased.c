/* ranks: 1 3; env: VOLLEY_TRANSPORT=auto; env: VOLLEY_TRANSPORT=tcp; only: volley */
/* A send buffer may lie in the receive buffer, or the reverse. The call sends what was there when it began. */
#include "forms.h"

enum { MOST_RANKS = 64 };
static int len, *data, counts[MOST_RANKS], places[MOST_RANKS];

static void fill(void) {
  for (int i = 0; i < size * len; i++) data[i] = value(rank, i / len, i % len);
}

static void check_block(int block, int from, int to) {
  for (int i = 0; i < len; i++) CHECK_EQ(data[block * len + i], value(from, to, i));
}

/* Block `block` holds the sum of the blocks `to` of the first `ranks`. */
static void check_sum(int block, int ranks, int to) {
  for (int i = 0; i < len; i++) CHECK_EQ(data[block * len + i], ranks * value(0, to, i) + ranks * (ranks - 1) * 16);
}

/* This rank's one block is in its own place, or else at the start of the buffer. */
static void with_one_block(int in_own_place) {
  int root = size - 1, place = in_own_place ? rank : 0, *own = data + place * len;
  for (int v = 0; v < 2; v++) {
    fill();
    if (v) CALL(Allgatherv, allgatherv, own, len, MPI_INT, data, counts, places, MPI_INT, WORLD);
    else CALL(Allgather, allgather, own, len, MPI_INT, data, len, MPI_INT, WORLD);
    for (int r = 0; r < size; r++) check_block(r, r, in_own_place ? r : 0);
    fill();
    if (v) CALL(Gatherv, gatherv, own, len, MPI_INT, data, counts, places, MPI_INT, root, WORLD);
    else CALL(Gather, gather, own, len, MPI_INT, data, len, MPI_INT, root, WORLD);
    for (int r = 0; rank == root && r < size; r++) check_block(r, r, in_own_place ? r : 0);
    fill();
    if (v) CALL(Scatterv, scatterv, data, counts, places, MPI_INT, own, len, MPI_INT, root, WORLD);
    else CALL(Scatter, scatter, data, len, MPI_INT, own, len, MPI_INT, root, WORLD);
    check_block(place, root, rank);
    fill();
    if (v) CALL(Reduce_scatter, reduce_scatter, data, own, counts, MPI_INT, MPI_SUM, WORLD);
    else CALL(Reduce_scatter_block, reduce_scatter_block, data, own, len, MPI_INT, MPI_SUM, WORLD);
    check_sum(place, size, rank);
  }
}

static void with_one_buffer(void) {
  for (int v = 0; v < 2; v++) {
    fill();
    if (v) CALL(Alltoallv, alltoallv, data, counts, places, MPI_INT, data, counts, places, MPI_INT, WORLD);
    else CALL(Alltoall, alltoall, data, len, MPI_INT, data, len, MPI_INT, WORLD);
    for (int r = 0; r < size; r++) check_block(r, r, rank);
  }
  fill();
  CALL(Allreduce, allreduce, data, data, len, MPI_INT, MPI_SUM, WORLD);
  check_sum(0, size, 0), fill();
  CALL(Reduce, reduce, data, data, len, MPI_INT, MPI_SUM, 0, WORLD);
  if (rank == 0) check_sum(0, size, 0);
  fill();
  CALL(Scan, scan, data, data, len, MPI_INT, MPI_SUM, WORLD);
  check_sum(0, rank + 1, 0), fill();
  CALL(Exscan, exscan, data, data, len, MPI_INT, MPI_SUM, WORLD);
  if (rank > 0) check_sum(0, rank, 0);
}

static void each_start_reads_anew(void) {
  MPI_Request request;
  MPI_Alltoall_init(data, len, MPI_INT, data, len, MPI_INT, WORLD, MPI_INFO_NULL, &request);
  fill();
  for (int round = 0; round < 2; round++) MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int r = 0; r < size; r++) check_block(r, rank, r);
  MPI_Request_free(&request);
}

int main(void) {
  start();
  for (len = 2; len <= 20000; len *= 100) {
    data = blank(size * len);
    for (int r = 0; r < size; r++) counts[r] = len, places[r] = r * len;
    for (form = 0; form < FORMS; form++) with_one_block(1), with_one_block(0), with_one_buffer();
    each_start_reads_anew();
    free(data);
  }
  return MPI_Finalize();
}
