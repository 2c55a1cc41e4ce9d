/* ranks: 2 4 */
/* A queue lock built on compare-and-swap guards a counter. A waiting rank polls its own window. */
#include "windows.h"

/* The tail and the counter are rank 0's. Ranks are stored plus one, so that 0 is nobody. */
enum { TAIL, COUNTER, NEXT, BLOCKED, CELLS, ROUNDS = 60 };

static void acquire(const struct window *w) {
  long before = 0, found;
  fetch(w, w->rank, NEXT, MPI_REPLACE, 0);
  fetch(w, w->rank, BLOCKED, MPI_REPLACE, 1);
  while ((found = swap_if(w, 0, TAIL, before, w->rank + 1)) != before) before = found;
  if (before == 0) return;
  fetch(w, before - 1, NEXT, MPI_REPLACE, w->rank + 1);
  while (*(volatile long *)&w->cells[BLOCKED]) MPI_Win_sync(w->win);
}

static void release(const struct window *w) {
  long next;
  if (swap_if(w, 0, TAIL, w->rank + 1, 0) == w->rank + 1) return;
  while ((next = fetch(w, w->rank, NEXT, MPI_NO_OP, 0)) == 0) {}
  fetch(w, next - 1, BLOCKED, MPI_REPLACE, 0);
}

int main(void) {
  MPI_Init(NULL, NULL);
  for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
    struct window w = open_window(flavor, CELLS);
    begin(&w, LOCK_ALL);
    for (int i = 0; i < ROUNDS; i++) {
      acquire(&w);
      fetch(&w, 0, COUNTER, MPI_REPLACE, fetch(&w, 0, COUNTER, MPI_NO_OP, 0) + 1);
      release(&w);
    }
    end(&w, LOCK_ALL);
    if (w.rank == 0) CHECK(w.cells[COUNTER] == ROUNDS * w.size && w.cells[TAIL] == 0);
    close_window(&w);
  }
  return MPI_Finalize();
}
