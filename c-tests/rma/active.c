/* ranks: 1 2 4 */
/* Posts and starts with groups of several ranks, MPI_Win_test, the assertions, and MPI_PROC_NULL. */
#include "windows.h"

int main(void) {
  MPI_Init(NULL, NULL);
  for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
    struct window w = open_window(flavor, 1);
    long one = 1, untouched = 5;
    MPI_Group all;
    MPI_Win_get_group(w.win, &all);
    for (int round = 1; round <= 20; round++) {
      int assertion = round % 2 ? MPI_MODE_NOCHECK : 0, over = 0;
      /* An update that came before the post would be lost here. */
      w.cells[0] = 100 * round;
      MPI_Win_post(all, assertion, w.win);
      if (assertion) MPI_Barrier(w.comm);
      MPI_Win_start(all, assertion, w.win);
      for (int rank = 0; rank < w.size; rank++)
        MPI_Accumulate(&one, 1, MPI_LONG, rank, at(&w, rank, 0), 1, MPI_LONG, MPI_SUM, w.win);
      MPI_Get(&untouched, 1, MPI_LONG, MPI_PROC_NULL, 0, 1, MPI_LONG, w.win);
      MPI_Win_test(w.win, &over);
      CHECK(!over);
      MPI_Win_complete(w.win);
      while (!over) MPI_Win_test(w.win, &over);
      CHECK(w.cells[0] == 100 * round + w.size && untouched == 5);
    }
    MPI_Win_post(MPI_GROUP_EMPTY, 0, w.win), MPI_Win_start(MPI_GROUP_EMPTY, 0, w.win);
    MPI_Win_complete(w.win), MPI_Win_wait(w.win);
    MPI_Group_free(&all);
    close_window(&w);
  }
  return MPI_Finalize();
}
