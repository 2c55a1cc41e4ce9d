/* ranks: 4; only: volley; env: VOLLEY_HELPER_THREAD=off */
/* With no progress thread, it is the waits that serve a lock and an update. They hang for as long as their target waits
 * without sweeping the default worker, and they finish once it waits in a barrier or a receive. */
#include "windows.h"

static void update(const struct window *w) {
  long one = 1;
  MPI_Win_lock_all(0, w->win);
  MPI_Accumulate(&one, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, w->win);
  MPI_Win_unlock_all(w->win);
}

int main(void) {
  MPI_Init(NULL, NULL);
  struct window w = open_window(CREATE, 1);
  volatile long *cell = w.cells;

  if (w.rank != 0) update(&w);
  MPI_Barrier(w.comm);
  CHECK(w.rank != 0 || *cell == w.size - 1);
  MPI_Barrier(w.comm);

  /* An update that came while rank 0 was still in the barrier would be served there. */
  if (w.rank != 0) {
    pause_ms(200);
    update(&w);
    MPI_Send(NULL, 0, MPI_BYTE, 0, 0, w.comm);
  } else {
    long served = *cell;
    pause_ms(500);
    CHECK_EQ(*cell, served);
    for (int rank = 1; rank < w.size; rank++) MPI_Recv(NULL, 0, MPI_BYTE, rank, 0, w.comm, MPI_STATUS_IGNORE);
    CHECK_EQ(*cell, 2 * (w.size - 1));
  }
  close_window(&w);
  return MPI_Finalize();
}
