/* ranks: 2 5 */
/* Collectives between two groups of different sizes. */
#include "forms.h"

enum { MOST = 32 };
static MPI_Comm inter;
static int side, local, remote, me, counts[MOST], displs[MOST], *out, *in;

/* Element `i` of block `r` of what rank `from` of a group sends. */
static int sent(int group, int from, int r, int i) { return value(from + 8 * group, r, i); }

static void refill(int count) {
  for (int r = 0; r < remote; r++) {
    counts[r] = count, displs[r] = r * count;
    for (int i = 0; i < count; i++) out[r * count + i] = sent(side, me, r, i), in[r * count + i] = -1;
  }
}

/* `in` holds block `block` of each of the remote ranks from `first` to before `end`. */
static void expect(int count, int first, int end, int block) {
  for (int i = 0; i < (end - first) * count; i++) CHECK_EQ(in[i], sent(!side, first + i / count, block, i % count));
  refill(count);
}

static void expect_sums(int count) {
  for (int i = 0; i < count; i++) CHECK_EQ(in[i], remote * sent(!side, 0, 0, i) + 32 * remote * (remote - 1) / 2);
  refill(count);
}

/* The root is the last rank of its group. */
static void rooted(int count, int roots_side) {
  int far = side != roots_side, is_root = !far && me == local - 1;
  int root = far ? remote - 1 : is_root ? MPI_ROOT : MPI_PROC_NULL;
  CALL(Bcast, bcast, is_root ? out : far ? in : NULL, far || is_root ? count : 0, MPI_INT, root, inter);
  if (far) expect(count, root, root + 1, 0);
  CALL(Gather, gather, out, count, MPI_INT, in, count, MPI_INT, root, inter);
  if (is_root) expect(count, 0, remote, 0);
  CALL(Gatherv, gatherv, out, count, MPI_INT, in, counts, displs, MPI_INT, root, inter);
  if (is_root) expect(count, 0, remote, 0);
  CALL(Scatter, scatter, out, count, MPI_INT, in, count, MPI_INT, root, inter);
  if (far) expect(count, root, root + 1, me);
  CALL(Scatterv, scatterv, out, counts, displs, MPI_INT, in, count, MPI_INT, root, inter);
  if (far) expect(count, root, root + 1, me);
  CALL(Reduce, reduce, out, in, count, MPI_INT, MPI_SUM, root, inter);
  if (is_root) expect_sums(count);
}

static void everyone(int count) {
  CALL(Barrier, barrier, inter);
  CALL(Allgather, allgather, out, count, MPI_INT, in, count, MPI_INT, inter);
  expect(count, 0, remote, 0);
  CALL(Allgather, allgather, out, side ? count : 0, MPI_INT, in, side ? 0 : count, MPI_INT, inter);
  expect(count, 0, side ? 0 : remote, 0);
  CALL(Allgatherv, allgatherv, out, count, MPI_INT, in, counts, displs, MPI_INT, inter);
  expect(count, 0, remote, 0);
  CALL(Alltoall, alltoall, out, count, MPI_INT, in, count, MPI_INT, inter);
  expect(count, 0, remote, me);
  CALL(Alltoallv, alltoallv, out, counts, displs, MPI_INT, in, counts, displs, MPI_INT, inter);
  expect(count, 0, remote, me);
  CALL(Allreduce, allreduce, out, in, count, MPI_INT, MPI_SUM, inter);
  expect_sums(count);
}

/* Both groups reduce local * remote elements. */
static void reduce_scatter(void) {
  int numbers[MOST * MOST], got[MOST], shares[MOST];
  for (int i = 0; i < local * remote; i++) numbers[i] = i + side, shares[i % MOST] = remote;
  for (int listed = 0; listed < 2; listed++) {
    memset(got, 0, sizeof got);
    if (listed) CALL(Reduce_scatter, reduce_scatter, numbers, got, shares, MPI_INT, MPI_SUM, inter);
    else CALL(Reduce_scatter_block, reduce_scatter_block, numbers, got, remote, MPI_INT, MPI_SUM, inter);
    for (int i = 0; i < remote; i++) CHECK_EQ(got[i], remote * (me * remote + i + !side));
  }
}

int main(void) {
  MPI_Comm half;
  start();
  side = rank % 2;
  MPI_Comm_split(WORLD, side, 0, &half);
  MPI_Intercomm_create(half, 0, WORLD, !side, 0, &inter);
  MPI_Comm_rank(inter, &me), MPI_Comm_size(inter, &local), MPI_Comm_remote_size(inter, &remote);
  for (int round = 0; round < 2 * FORMS; round++) {
    int count = round % 2 ? (size > 8 ? 2500 : 20000) : 3;
    form = round % FORMS, out = blank(MOST * count), in = blank(MOST * count);
    refill(count), rooted(count, 0), rooted(count, 1), everyone(count), reduce_scatter();
    free(out), free(in);
  }
  MPI_Comm_free(&inter), MPI_Comm_free(&half);
  return MPI_Finalize();
}
