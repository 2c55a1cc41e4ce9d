/* ranks: 2; only: volley */
/* Two ranks put and flush to each other, and then watch their windows outside MPI. Neither strands the other's access. */
#include <sched.h>

#include "windows.h"

int main(void) {
  MPI_Init(NULL, NULL);
  struct window w = open_window(CREATE, 2);
  begin(&w, LOCK_ALL);
  for (long round = 1; round <= 200; round++) {
    for (int cell = 0; cell < 2; cell++) {
      MPI_Put(&round, 1, MPI_LONG, w.right, cell, 1, MPI_LONG, w.win);
      MPI_Win_flush(w.right, w.win);
    }
    while (__atomic_load_n(&w.cells[1], __ATOMIC_ACQUIRE) < round) sched_yield();
    CHECK(__atomic_load_n(&w.cells[0], __ATOMIC_ACQUIRE) >= round);
  }
  end(&w, LOCK_ALL);
  close_window(&w);
  return MPI_Finalize();
}
