/* ranks: 2 4 */
/* A contended counter, from every thread of every rank: by atomics, among long accumulates, and under the lock. */
#include <pthread.h>

#include "windows.h"

enum { THREADS = 3, ROUNDS = 300, CELLS = 64, EVERY = 75 };
static struct window w;
static long ones[CELLS], sums[THREADS];

static void *count(void *sum) {
  long last = -1;
  for (int i = 0; i < ROUNDS; i++) {
    long ticket = fetch(&w, 0, 0, MPI_SUM, 1);
    CHECK(ticket > last);
    *(long *)sum += last = ticket;
    MPI_Accumulate(ones, i % EVERY ? 1 : CELLS - 1, MPI_LONG, 0, at(&w, 0, 1), i % EVERY ? 1 : CELLS - 1, MPI_LONG,
                   MPI_SUM, w.win);
  }
  return NULL;
}

int main(void) {
  int provided;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  for (int i = 0; i < CELLS; i++) ones[i] = 1;
  for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
    pthread_t threads[THREADS];
    long sum = 0, value;
    w = open_window(flavor, CELLS);
    long total = (long)w.size * THREADS * ROUNDS;

    begin(&w, LOCK_ALL);
    for (int t = 0; t < THREADS; t++) sums[t] = 0, pthread_create(&threads[t], NULL, count, &sums[t]);
    for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL), sum += sums[t];
    end(&w, LOCK_ALL);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, MPI_SUM, w.comm);
    CHECK_EQ(sum, total * (total - 1) / 2);
    if (w.rank == 0) CHECK(w.cells[0] == total && w.cells[1] == total && w.cells[CELLS - 1] == total / EVERY);

    MPI_Barrier(w.comm);
    for (int i = 0; i < 100; i++) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w.win);
      MPI_Get(&value, 1, MPI_LONG, 0, at(&w, 0, 0), 1, MPI_LONG, w.win);
      MPI_Win_flush(0, w.win);
      value++;
      MPI_Put(&value, 1, MPI_LONG, 0, at(&w, 0, 0), 1, MPI_LONG, w.win);
      MPI_Win_unlock(0, w.win);
    }
    MPI_Barrier(w.comm);
    if (w.rank == 0) CHECK_EQ(w.cells[0], total + 100 * w.size);
    close_window(&w);
  }
  return MPI_Finalize();
}
