/* ranks: 1 3 */
/* Derived datatypes on both sides, and accumulates of types that no atomic instruction covers. */
#include <complex.h>

#include "windows.h"

/* So many scattered cells take several frames to describe. */
enum { PICKS = 20000, CELLS = 4 * PICKS };
static long out[2 * PICKS], in[2 * PICKS];
static int places[PICKS];

static void scattered(const struct window *w, int picks) {
  MPI_Datatype even, irregular;
  MPI_Aint start = at(w, w->right, 0);
  for (int i = 0; i < picks; i++) places[i] = 4 * (picks - 1 - i) + i * i % 3, out[2 * i] = i + 1;
  MPI_Type_vector(picks, 1, 2, MPI_LONG, &even), MPI_Type_commit(&even);
  MPI_Type_create_indexed_block(picks, 1, places, MPI_LONG, &irregular), MPI_Type_commit(&irregular);
  memset(w->cells, 0, CELLS * sizeof(long));
  memset(in, 0, sizeof in);

  begin(w, LOCK_SHARED);
  MPI_Put(out, 1, even, w->right, start, 1, irregular, w->win);
  MPI_Win_flush(w->right, w->win);
  MPI_Accumulate(out, 1, even, w->right, start, 1, irregular, MPI_SUM, w->win);
  MPI_Get_accumulate(out, 1, even, in + 1, 1, even, w->right, start, 1, irregular, MPI_SUM, w->win);
  MPI_Win_flush(w->right, w->win);
  MPI_Get(in, 1, even, w->right, start, 1, irregular, w->win);
  MPI_Type_free(&even), MPI_Type_free(&irregular);
  end(w, LOCK_SHARED);

  for (int i = 0; i < picks; i++) {
    CHECK(in[2 * i + 1] == 2 * (i + 1) && in[2 * i] == 3 * (i + 1) && w->cells[places[i]] == 3 * (i + 1));
    w->cells[places[i]] = 0;
  }
  for (int i = 0; i < CELLS; i++) CHECK_EQ(w->cells[i], 0);
}

/* All ranks update the same elements of rank 0. */
static void elements(const struct window *w) {
  struct located { double value; int index; } pairs[2] = {{w->rank, w->rank}, {1, w->rank}};
  struct { struct located pairs[2]; double complex z; long double wide; float real, gap; short half; } *all = (void *)w->cells;
  double complex z = 1 + 2 * I;
  long double wide = 0.5;
  float real = 0.25;
  short half = 1 << w->rank;
  memset(all, 0, sizeof *all);
  begin(w, FENCE);
  MPI_Accumulate(pairs, 2, MPI_DOUBLE_INT, 0, at(w, 0, 0), 2, MPI_DOUBLE_INT, MPI_MAXLOC, w->win);
  MPI_Accumulate(&z, 1, MPI_C_DOUBLE_COMPLEX, 0, at(w, 0, 4), 1, MPI_C_DOUBLE_COMPLEX, MPI_SUM, w->win);
  MPI_Accumulate(&wide, 1, MPI_LONG_DOUBLE, 0, at(w, 0, 6), 1, MPI_LONG_DOUBLE, MPI_SUM, w->win);
  for (int i = 0; i < 100; i++) MPI_Accumulate(&real, 1, MPI_FLOAT, 0, at(w, 0, 8), 1, MPI_FLOAT, MPI_SUM, w->win);
  MPI_Accumulate(&half, 1, MPI_SHORT, 0, at(w, 0, 9), 1, MPI_SHORT, MPI_BOR, w->win);
  end(w, FENCE);
  if (w->rank != 0) return;
  CHECK(all->pairs[0].value == w->size - 1 && all->pairs[0].index == w->size - 1);
  CHECK(all->pairs[1].value == 1 && all->pairs[1].index == 0);
  CHECK(all->z == w->size * z && all->wide == w->size * wide && all->real == 25 * w->size && all->gap == 0);
  CHECK_EQ(all->half, (1 << w->size) - 1);
}

/* One datatype of addresses reaches two regions of a dynamic window. */
static void two_regions(void) {
  static long far;
  struct window w = open_window(DYNAMIC, 1);
  long values[2] = {3, 4};
  MPI_Aint own, addresses[2] = {at(&w, w.right, 0)};
  MPI_Datatype both;
  MPI_Win_attach(w.win, &far, sizeof far);
  MPI_Get_address(&far, &own);
  MPI_Sendrecv(&own, 1, MPI_AINT, w.left, 0, &addresses[1], 1, MPI_AINT, w.right, 0, w.comm, MPI_STATUS_IGNORE);
  MPI_Type_create_hindexed_block(2, 1, addresses, MPI_LONG, &both), MPI_Type_commit(&both);
  begin(&w, FENCE);
  MPI_Put(values, 2, MPI_LONG, w.right, 0, 1, both, w.win);
  end(&w, FENCE);
  CHECK(w.cells[0] == 3 && far == 4);
  MPI_Type_free(&both);
  MPI_Win_detach(w.win, &far);
  close_window(&w);
}

int main(void) {
  MPI_Init(NULL, NULL);
  for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
    struct window w = open_window(flavor, CELLS);
    scattered(&w, 3);
    scattered(&w, PICKS);
    elements(&w);
    close_window(&w);
  }
  two_regions();
  return MPI_Finalize();
}
