/* ranks: 2 3; only: volley; env: VOLLEY_SINGLE_COPY=auto; env: VOLLEY_SINGLE_COPY=never */
/* Rank 0 makes no MPI call at all, and only watches its memory, until the others' accesses of every kind are over. */
#include "windows.h"

enum { FINISHED, COUNTER, DATA, LONG = 200000 };
static long out[LONG], in[LONG];

static void origin(const struct window *w) {
  MPI_Request request;
  int done = 0;
  for (int i = 0; i < LONG; i++) out[i] = i + w->rank;
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win);
  fetch(w, 0, COUNTER, MPI_SUM, 1);
  MPI_Put(out, LONG, MPI_LONG, 0, at(w, 0, DATA), LONG, MPI_LONG, w->win);
  MPI_Win_flush(0, w->win);
  for (int i = 0; i < 2000; i++) MPI_Accumulate(&out[i], 1, MPI_LONG, 0, at(w, 0, DATA + i), 1, MPI_LONG, MPI_SUM, w->win);
  MPI_Win_flush(0, w->win);
  MPI_Rget(in, LONG, MPI_LONG, 0, at(w, 0, DATA), LONG, MPI_LONG, w->win, &request);
  while (!done) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  for (int i = 0; i < LONG; i++) CHECK_EQ(in[i], i < 2000 ? 2 * out[i] : out[i]);
  MPI_Rget(in, 1, MPI_LONG, 0, at(w, 0, DATA + LONG - 1), 1, MPI_LONG, w->win, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK_EQ(in[0], out[LONG - 1]);
  MPI_Win_unlock(0, w->win);

  MPI_Win_lock_all(0, w->win);
  fetch(w, 0, FINISHED, MPI_SUM, 1);
  MPI_Win_unlock_all(w->win);
}

int main(void) {
  MPI_Init(NULL, NULL);
  for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
    struct window w = open_window(flavor, DATA + LONG);
    if (w.rank != 0) origin(&w);
    while (w.rank == 0 && __atomic_load_n(&w.cells[FINISHED], __ATOMIC_ACQUIRE) < w.size - 1) {}
    CHECK(w.rank != 0 || w.cells[COUNTER] == w.size - 1);
    close_window(&w);
  }
  return MPI_Finalize();
}
