/* ranks: 1 2 4; env: VOLLEY_SINGLE_COPY=auto; env: VOLLEY_SINGLE_COPY=never */
/* Every access, on every kind of window, in every kind of epoch, from one cell to many frames. */
#include "windows.h"

enum { MOST = 50001 };
static long out[MOST], in[MOST];

static void accesses(const struct window *w, enum epoch epoch, int count) {
  MPI_Aint start = at(w, w->right, 1);
  long *cells = w->cells + 1, mine = 1000 * w->rank + epoch, theirs = 1000 * w->left + epoch, seven = 7, old[3];
  for (int i = 0; i < count; i++) out[i] = mine + i;
  cells[-1] = cells[count] = -1;

  begin(w, epoch);
  MPI_Put(out, count, MPI_LONG, w->right, start, count, MPI_LONG, w->win);
  end(w, epoch);
  for (int i = 0; i < count; i++) CHECK_EQ(cells[i], theirs + i);

  /* Accumulates to one place keep their order. */
  begin(w, epoch);
  MPI_Accumulate(out, count, MPI_LONG, w->right, start, count, MPI_LONG, MPI_SUM, w->win);
  MPI_Get_accumulate(out, count, MPI_LONG, in, count, MPI_LONG, w->right, start, count, MPI_LONG, MPI_SUM, w->win);
  MPI_Fetch_and_op(NULL, &old[0], MPI_LONG, w->right, start, MPI_NO_OP, w->win);
  end(w, epoch);
  CHECK_EQ(old[0], 3 * mine);
  for (int i = 0; i < count; i++) CHECK(in[i] == 2 * (mine + i) && cells[i] == 3 * (theirs + i));

  begin(w, epoch);
  MPI_Get(in, count, MPI_LONG, w->right, start, count, MPI_LONG, w->win);
  end(w, epoch);
  for (int i = 0; i < count; i++) CHECK_EQ(in[i], 3 * (mine + i));

  begin(w, epoch);
  MPI_Compare_and_swap(&seven, &old[0], &old[1], MPI_LONG, w->right, start, w->win);
  MPI_Compare_and_swap(&mine, &old[0], &old[2], MPI_LONG, w->right, start, w->win);
  end(w, epoch);
  CHECK(old[1] == 3 * mine && old[2] == 7 && cells[0] == 7 && cells[-1] == -1 && cells[count] == -1);
}

static void requests(const struct window *w, int count) {
  MPI_Aint start = at(w, w->right, 0);
  MPI_Request request;
  int done = 0;
  for (int i = 0; i < count; i++) out[i] = i;
  begin(w, LOCK_ALL);
  MPI_Rput(out, count, MPI_LONG, w->right, start, count, MPI_LONG, w->win, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int i = 0; i < count; i++) out[i] = 5;
  MPI_Win_flush_all(w->win);
  MPI_Raccumulate(out, count, MPI_LONG, w->right, start, count, MPI_LONG, MPI_PROD, w->win, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Rget_accumulate(out, count, MPI_LONG, in, count, MPI_LONG, w->right, start, count, MPI_LONG, MPI_MAX, w->win,
                      &request);
  while (!done) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  for (int i = 0; i < count; i++) CHECK_EQ(in[i], 5 * i);
  MPI_Win_flush(w->right, w->win);
  MPI_Rget(in, count, MPI_LONG, w->right, start, count, MPI_LONG, w->win, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int i = 0; i < count; i++) CHECK_EQ(in[i], i ? 5 * i : 5);
  MPI_Get_c(out, count, MPI_LONG, w->right, start, count, MPI_LONG, w->win);
  MPI_Win_flush_local(w->right, w->win);
  CHECK(!memcmp(in, out, count * sizeof(long)));
  memset(out, 0, sizeof out);
  MPI_Get_accumulate_c(NULL, 0, MPI_DATATYPE_NULL, out, count, MPI_LONG, w->right, start, count, MPI_LONG, MPI_NO_OP,
                       w->win);
  MPI_Get_accumulate(NULL, 0, MPI_BYTE, NULL, 0, MPI_BYTE, w->right, start, 0, MPI_BYTE, MPI_SUM, w->win);
  MPI_Win_flush_local_all(w->win);
  CHECK(!memcmp(in, out, count * sizeof(long)));
  end(w, LOCK_ALL);
}

int main(void) {
  const int counts[] = {1, 5, 700, MOST};
  MPI_Init(NULL, NULL);
  for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
    struct window w = open_window(flavor, MOST + 2);
    for (int i = 0; i < 4; i++) {
      for (enum epoch epoch = 0; epoch < EPOCHS; epoch++) accesses(&w, epoch, counts[i]);
      requests(&w, counts[i]);
    }
    close_window(&w);
  }
  return MPI_Finalize();
}
