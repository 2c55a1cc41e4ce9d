/* ranks: 2 5; env: VOLLEY_TRANSPORT=auto; env: VOLLEY_TRANSPORT=tcp; only: volley */
/* A receive count may be larger than what is sent, and only what is sent is written. A smaller one is an error. */
#include "forms.h"

enum { MOST_RANKS = 64 };
static int me, peers, room, *sent, *got;

/* Fills the blocks of `len` elements that this rank sends, and blanks its room. */
static void prepare(int len) {
  for (int to = 0; to < peers; to++)
    for (int i = 0; i < len; i++) sent[to * len + i] = value(me, to, i);
  memset(got, -1, peers * room * sizeof *got);
}

static void check_block(int block, int from, int to, int len) {
  for (int i = 0; i < room; i++) CHECK_EQ(got[block * room + i], i < len ? value(from, to, i) : -1);
}

/* Even ranks send `len` elements, and odd ones fill their room. */
static int uneven(int from, int len) { return from % 2 ? room : len; }

/* `root` is the argument, `sender` the root's rank, and `is_root` and `has_block` tell this rank's part. */
static void rooted(MPI_Comm comm, int len, int root, int sender, int is_root, int has_block) {
  int rooms[MOST_RANKS], places[MOST_RANKS], lens[MOST_RANKS], starts[MOST_RANKS];
  for (int r = 0; r < peers; r++) rooms[r] = room, places[r] = r * room, lens[r] = len, starts[r] = r * len;

  prepare(len);
  CALL(Bcast, bcast, is_root ? sent : got, is_root ? len : room, MPI_INT, root, comm);
  if (has_block && !is_root) check_block(0, sender, 0, len);
  for (int v = 0; v < 2; v++) {
    prepare(len);
    if (v) CALL(Scatterv, scatterv, sent, lens, starts, MPI_INT, got, room, MPI_INT, root, comm);
    else CALL(Scatter, scatter, sent, len, MPI_INT, got, room, MPI_INT, root, comm);
    if (has_block) check_block(0, sender, me, len);

    prepare(uneven(me, len));
    if (v) CALL(Gatherv, gatherv, sent, uneven(me, len), MPI_INT, got, rooms, places, MPI_INT, root, comm);
    else CALL(Gather, gather, sent, uneven(me, len), MPI_INT, got, room, MPI_INT, root, comm);
    for (int r = 0; is_root && r < peers; r++) check_block(r, r, 0, uneven(r, len));
  }
}

static void unrooted(MPI_Comm comm, int len) {
  int rooms[MOST_RANKS], places[MOST_RANKS], lens[MOST_RANKS], starts[MOST_RANKS];
  int byte_places[MOST_RANKS], byte_starts[MOST_RANKS];
  MPI_Datatype ints[MOST_RANKS];
  for (int r = 0; r < peers; r++) {
    rooms[r] = room, places[r] = r * room, lens[r] = len, starts[r] = r * len, ints[r] = MPI_INT;
    byte_places[r] = places[r] * sizeof(int), byte_starts[r] = starts[r] * sizeof(int);
  }
  for (int v = 0; v < 2; v++) {
    prepare(uneven(me, len));
    if (v) CALL(Allgatherv, allgatherv, sent, uneven(me, len), MPI_INT, got, rooms, places, MPI_INT, comm);
    else CALL(Allgather, allgather, sent, uneven(me, len), MPI_INT, got, room, MPI_INT, comm);
    for (int r = 0; r < peers; r++) check_block(r, r, 0, uneven(r, len));
  }
  for (int v = 0; v < 3; v++) {
    prepare(len);
    if (v == 0) CALL(Alltoall, alltoall, sent, len, MPI_INT, got, room, MPI_INT, comm);
    if (v == 1) CALL(Alltoallv, alltoallv, sent, lens, starts, MPI_INT, got, rooms, places, MPI_INT, comm);
    if (v == 2) CALL(Alltoallw, alltoallw, sent, lens, byte_starts, ints, got, rooms, byte_places, ints, comm);
    for (int r = 0; r < peers; r++) check_block(r, r, me, len);
  }
}

static void around(MPI_Comm ring, int len) {
  int below = (me + size - 1) % size, above = (me + 1) % size;
  prepare(len);
  CALL(Neighbor_allgather, neighbor_allgather, sent, len, MPI_INT, got, room, MPI_INT, ring);
  check_block(0, below, 0, len), check_block(1, above, 0, len);
  prepare(len);
  CALL(Neighbor_alltoall, neighbor_alltoall, sent, len, MPI_INT, got, room, MPI_INT, ring);
  check_block(0, below, 1, len), check_block(1, above, 0, len);
}

static void too_little_room(void) {
  int data[2 * MOST_RANKS] = {0}, all[2 * MOST_RANKS], last = rank == size - 1;
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  CHECK_ERROR(MPI_Bcast(data, last ? 1 : 2, MPI_INT, 0, WORLD), last ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
  CHECK_ERROR(MPI_Scatter(data, 2, MPI_INT, all, last ? 1 : 2, MPI_INT, 0, WORLD), last ? MPI_ERR_TRUNCATE : 0);
  CHECK_ERROR(MPI_Gather(data, last ? 2 : 1, MPI_INT, all, 1, MPI_INT, 0, WORLD), rank ? 0 : MPI_ERR_TRUNCATE);
}

int main(void) {
  /* What is sent and the room for it, on each side of the choices of an algorithm. */
  const int cases[][2] = {{1, 3}, {3, 20}, {20, 20000}, {1000, 5000}, {17000, 20000}};
  MPI_Comm ring, half, inter;
  start();
  sent = blank(size * 20000), got = blank(size * 20000);
  MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
  MPI_Comm_split(WORLD, rank % 2, rank, &half);
  MPI_Intercomm_create(half, 0, WORLD, !(rank % 2), 0, &inter);
  for (form = 0; form < FORMS; form++)
    for (int i = 0; i < LENGTH(cases); i++) {
      if (size > 8 && i % FORMS != (int)form) continue;
      int len = cases[i][0], root = i % size;
      room = cases[i][1], me = rank, peers = size;
      rooted(WORLD, len, root, root, rank == root, 1), unrooted(WORLD, len), around(ring, len);
      me = rank / 2, MPI_Comm_remote_size(inter, &peers);
      rooted(inter, len, rank == 1 ? MPI_ROOT : rank % 2 ? MPI_PROC_NULL : 0, 0, rank == 1, rank % 2 == 0);
      unrooted(inter, len);
    }
  too_little_room();
  MPI_Comm_free(&ring), MPI_Comm_free(&half), MPI_Comm_free(&inter);
  free(sent), free(got);
  return MPI_Finalize();
}
