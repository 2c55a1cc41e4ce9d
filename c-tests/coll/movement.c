/* ranks: 1 2 3 6 */
/* Broadcasts, gathers, scatters and all-to-alls, from contiguous ints to ints that may have gaps between them. */
#include "forms.h"

enum { MOST = 64 };
static MPI_Datatype spaced;
static int gap, in_place;
static int counts[MOST], displs[MOST], *packed, *spread;

/* Blocks of `count` or of varying lengths. Varying ones lie in reverse order, with room between them. */
static void arrange(int count, int varying, int shift) {
  for (int r = 0; r < size; r++) {
    counts[r] = varying ? count * ((r + shift) % 3) / 2 : count;
    displs[r] = varying ? (size - 1 - r) * (count + 1) : r * count;
  }
  free(packed), free(spread);
  packed = blank(size * (count + 1)), spread = blank(size * (count + 1) * gap);
}

static void fill(int *block, int stride, int count, int from, int to) {
  for (int i = 0; i < count; i++) block[i * stride] = value(from, to, i);
}

static void expect(const int *block, int count, int from, int to) {
  for (int i = 0; i < count * gap; i++) CHECK_EQ(block[i], i % gap ? -1 : value(from, to, i / gap));
}

static void bcast(int count, int root) {
  arrange(count, 0, 0);
  fill(packed, 1, count, root, 0);
  CALL(Bcast, bcast, rank == root ? packed : spread, count, rank == root ? MPI_INT : spaced, root, WORLD);
  if (rank != root) expect(spread, count, root, 0);
}

/* With no root, an allgather. */
static void gather(int count, int varying, int root) {
  arrange(count, varying, 1);
  int gets = root < 0 || rank == root, placed = in_place && gets;
  void *send = placed ? MPI_IN_PLACE : packed, *receive = gets ? spread : NULL;
  MPI_Datatype sendtype = placed ? MPI_DATATYPE_NULL : MPI_INT, recvtype = gets ? spaced : MPI_DATATYPE_NULL;
  fill(placed ? spread + displs[rank] * gap : packed, placed ? gap : 1, counts[rank], rank, 0);
  if (root < 0 && varying)
    CALL(Allgatherv, allgatherv, send, counts[rank], sendtype, receive, counts, displs, recvtype, WORLD);
  else if (root < 0) CALL(Allgather, allgather, send, count, sendtype, receive, count, recvtype, WORLD);
  else if (varying)
    CALL(Gatherv, gatherv, send, counts[rank], sendtype, receive, gets ? counts : NULL, displs, recvtype, root, WORLD);
  else CALL(Gather, gather, send, count, sendtype, receive, gets ? count : -1, recvtype, root, WORLD);
  for (int r = 0; gets && r < size; r++) expect(spread + displs[r] * gap, counts[r], r, 0);
}

static void scatter(int count, int varying, int root) {
  arrange(count, varying, 2);
  int placed = in_place && rank == root;
  void *send = rank == root ? packed : NULL, *receive = placed ? MPI_IN_PLACE : spread;
  for (int r = 0; r < size; r++) fill(packed + displs[r], 1, counts[r], root, r);
  if (varying) CALL(Scatterv, scatterv, send, counts, displs, MPI_INT, receive, counts[rank], spaced, root, WORLD);
  else CALL(Scatter, scatter, send, count, MPI_INT, receive, count, spaced, root, WORLD);
  if (!placed) expect(spread, counts[rank], root, rank);
}

/* `varying` is 1 for the v form and 2 for the w form. */
static void alltoall(int count, int varying) {
  int sdispls[MOST], rdispls[MOST];
  MPI_Datatype sendtypes[MOST], recvtypes[MOST];
  arrange(count, varying, rank);
  void *send = in_place ? MPI_IN_PLACE : packed;
  for (int r = 0; r < size; r++) {
    fill(in_place ? spread + displs[r] * gap : packed + displs[r], in_place ? gap : 1, counts[r], rank, r);
    sdispls[r] = displs[r] * sizeof(int), rdispls[r] = sdispls[r] * gap, sendtypes[r] = MPI_INT, recvtypes[r] = spaced;
  }
  if (varying == 0) CALL(Alltoall, alltoall, send, count, MPI_INT, spread, count, spaced, WORLD);
  if (varying == 1) CALL(Alltoallv, alltoallv, send, counts, displs, MPI_INT, spread, counts, displs, spaced, WORLD);
  if (varying == 2)
    CALL(Alltoallw, alltoallw, send, counts, sdispls, sendtypes, spread, counts, rdispls, recvtypes, WORLD);
  for (int r = 0; r < size; r++) expect(spread + displs[r] * gap, counts[r], r, rank);
}

/* The large-count forms, whose arrays have wider elements. */
static void wide_arrays(void) {
  MPI_Count ones[MOST];
  MPI_Aint places[MOST];
  int all[MOST];
  for (int r = 0; r < size; r++) ones[r] = 1, places[r] = size - 1 - r;
  MPI_Allgatherv_c(&rank, 1, MPI_INT, all, ones, places, MPI_INT, WORLD);
  for (int r = 0; r < size; r++) CHECK_EQ(all[r], size - 1 - r);
}

int main(void) {
  start();
  const int lengths[] = {0, 1, 11, 700, size > 8 ? 2301 : 21001};
  for (int round = 0; round < FORMS * 2 * LENGTH(lengths); round++) {
    int count = lengths[round % LENGTH(lengths)], root = round % size;
    form = round / LENGTH(lengths) % FORMS, in_place = round % 2, gap = 1 + round / 2 % 2;
    MPI_Type_create_resized(MPI_INT, 0, gap * sizeof(int), &spaced), MPI_Type_commit(&spaced);
    CALL(Barrier, barrier, WORLD);
    bcast(count, root);
    for (int varying = 0; varying < 2; varying++)
      gather(count, varying, root), gather(count, varying, -1), scatter(count, varying, root);
    for (int varying = 0; varying < 3; varying++) alltoall(count, varying);
    MPI_Type_free(&spaced);
  }
  wide_arrays();
  free(packed), free(spread);
  return MPI_Finalize();
}
