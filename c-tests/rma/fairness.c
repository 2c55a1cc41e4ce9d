/* ranks: 4; only: volley */
/* Readers whose locks overlap without a gap go on until they see a writer's value. An unfair lock would starve it. */
#include "windows.h"

int main(void) {
  MPI_Init(NULL, NULL);
  for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
    struct window w = open_window(flavor, 1);
    for (long writer = 0; writer < w.size; writer++) {
      if (w.rank == writer) {
        pause_ms(5);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w.win);
        fetch(&w, 0, 0, MPI_REPLACE, -1);
        pause_ms(1);
        fetch(&w, 0, 0, MPI_REPLACE, writer + 1);
        MPI_Win_unlock(0, w.win);
      }
      for (long seen = writer; w.rank != writer && seen == writer;) {
        if (w.rank % 2) MPI_Win_lock_all(0, w.win);
        else MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w.win);
        seen = fetch(&w, 0, 0, MPI_NO_OP, 0);
        CHECK(seen == writer || seen == writer + 1);
        pause_ms(2 + w.rank);
        if (w.rank % 2) MPI_Win_unlock_all(w.win);
        else MPI_Win_unlock(0, w.win);
      }
      MPI_Barrier(w.comm);
    }
    close_window(&w);
  }
  return MPI_Finalize();
}
