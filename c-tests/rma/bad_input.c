/* ranks: 1 2; only: volley */
/* Wrong calls get their error class at the origin, and leave the target's memory and the epochs as they were. */
#include <limits.h>

#include "windows.h"

enum { CELLS = 30000 };
static long data[CELLS + 1];

static void user_op(void *in, void *inout, int *count, MPI_Datatype *type) { FAIL("%p %p %p %p", in, inout, (void *)count, (void *)type); }

static void outside_epochs(const struct window *w) {
  MPI_Win win = w->win;
  MPI_Group self = group_of(w, w->rank);
  int flag;
  CHECK_ERROR(MPI_Put(data, 1, MPI_LONG, w->right, at(w, w->right, 0), 1, MPI_LONG, win), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Fetch_and_op(data, data + 1, MPI_LONG, w->right, at(w, w->right, 0), MPI_SUM, win), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Win_unlock(w->right, win), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Win_flush(w->right, win), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Win_flush_local_all(win), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Win_test(win, &flag), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Win_lock(-7, 0, 0, win), MPI_ERR_LOCKTYPE);
  CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, w->size, 0, win), MPI_ERR_RANK);
  CHECK_ERROR(MPI_Win_fence(-1, win), MPI_ERR_ASSERT);

  MPI_Win_lock(MPI_LOCK_SHARED, w->rank, 0, win);
  CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, w->rank, 0, win), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Win_start(self, 0, win), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
  if (w->size > 1)
    CHECK_ERROR(MPI_Put(data, 1, MPI_LONG, w->right, at(w, w->right, 0), 1, MPI_LONG, win), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Win_unlock(w->rank, win), MPI_SUCCESS);
  MPI_Group_free(&self);
}

/* Only its target knows the bounds of a dynamic window, so there the error may come from the flush. */
#define CHECK_RANGE(call) \
  do { \
    int code = call; \
    if (code == MPI_SUCCESS && w->flavor == DYNAMIC) code = MPI_Win_flush(to, win); \
    CHECK_ERROR(code, MPI_ERR_RMA_RANGE); \
  } while (0)

static void outside_the_window(const struct window *w) {
  MPI_Win win = w->win;
  MPI_Datatype spread;
  MPI_Request request;
  int to = w->right;
  long old;
  MPI_Type_vector(2, 1, CELLS, MPI_LONG, &spread), MPI_Type_commit(&spread);
  CHECK_RANGE(MPI_Put(data, 1, MPI_LONG, to, at(w, to, CELLS), 1, MPI_LONG, win));
  CHECK_RANGE(MPI_Put(data, 2, MPI_LONG, to, at(w, to, -1), 2, MPI_LONG, win));
  CHECK_RANGE(MPI_Put(data, 1, MPI_LONG, to, LONG_MAX, 1, MPI_LONG, win));
  CHECK_RANGE(MPI_Put(data, 1, MPI_LONG, to, LONG_MIN, 1, MPI_LONG, win));
  CHECK_RANGE(MPI_Put(data, CELLS + 1, MPI_LONG, to, at(w, to, 0), CELLS + 1, MPI_LONG, win));
  CHECK_RANGE(MPI_Put(data, 2, MPI_LONG, to, at(w, to, 0), 1, spread, win));
  CHECK_RANGE(MPI_Get(data, CELLS, MPI_LONG, to, at(w, to, 1), CELLS, MPI_LONG, win));
  CHECK_RANGE(MPI_Accumulate(data, 2, MPI_LONG, to, at(w, to, CELLS - 1), 2, MPI_LONG, MPI_SUM, win));
  CHECK_RANGE(MPI_Compare_and_swap(data, data, &old, MPI_LONG, to, at(w, to, CELLS), win));
  int started = MPI_Rget(&old, 1, MPI_LONG, to, at(w, to, CELLS), 1, MPI_LONG, win, &request);
  CHECK_ERROR(started == MPI_SUCCESS ? MPI_Wait(&request, MPI_STATUS_IGNORE) : started, MPI_ERR_RMA_RANGE);
  CHECK_ERROR(MPI_Win_flush(to, win), MPI_SUCCESS);
  MPI_Type_free(&spread);
}

static void arguments(const struct window *w) {
  MPI_Win win = w->win;
  MPI_Aint start = at(w, w->right, 0);
  MPI_Op op;
  int to = w->right;
  MPI_Op_create(user_op, 1, &op);
  CHECK_ERROR(MPI_Put(data, 1, MPI_LONG, w->size, start, 1, MPI_LONG, win), MPI_ERR_RANK);
  CHECK_ERROR(MPI_Put(data, -1, MPI_LONG, to, start, 1, MPI_LONG, win), MPI_ERR_COUNT);
  CHECK_ERROR(MPI_Put(NULL, 1, MPI_LONG, to, start, 1, MPI_LONG, win), MPI_ERR_BUFFER);
  CHECK_ERROR(MPI_Put(data, 2, MPI_LONG, to, start, 1, MPI_LONG, win), MPI_ERR_TRUNCATE);
  CHECK_ERROR(MPI_Get(data, 1, MPI_LONG, to, start, 2, MPI_LONG, win), MPI_ERR_TRUNCATE);
  CHECK_ERROR(MPI_Accumulate(data, 1, MPI_LONG, to, start, 1, MPI_LONG, op, win), MPI_ERR_OP);
  CHECK_ERROR(MPI_Accumulate(data, 1, MPI_LONG, to, start, 1, MPI_LONG, MPI_NO_OP, win), MPI_ERR_OP);
  CHECK_ERROR(MPI_Accumulate(data, 1, MPI_DOUBLE, to, start, 1, MPI_DOUBLE, MPI_BOR, win), MPI_ERR_OP);
  CHECK_ERROR(MPI_Accumulate(data, 1, MPI_DOUBLE, to, start, 1, MPI_LONG, MPI_SUM, win), MPI_ERR_TYPE);
  CHECK_ERROR(MPI_Compare_and_swap(data, data, data + 1, MPI_DOUBLE, to, start, win), MPI_ERR_TYPE);
  CHECK_ERROR(MPI_Win_attach(win, w->cells + 1, 8), w->flavor == DYNAMIC ? MPI_ERR_RMA_ATTACH : MPI_ERR_RMA_FLAVOR);
  CHECK_ERROR(MPI_Win_detach(win, data), w->flavor == DYNAMIC ? MPI_ERR_BASE : MPI_ERR_RMA_FLAVOR);
  MPI_Op_free(&op);
}

static void creation(void) {
  const MPI_Aint sizes[] = {1L << 46, LONG_MAX};
  MPI_Win win;
  void *base;
  int rank, size;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  CHECK_ERROR(MPI_Win_create(data, -1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_SIZE);
  CHECK_ERROR(MPI_Win_create(data, 8, 0, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_DISP);
  CHECK_ERROR(MPI_Win_create(NULL, 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_BASE);
  for (int i = 0; i < 2; i++) {
    MPI_Aint bytes = rank == size - 1 ? sizes[i] : 8;
    CHECK_ERROR(MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_NO_MEM);
  }
}

int main(void) {
  MPI_Init(NULL, NULL);
  for (int i = 0; i <= CELLS; i++) data[i] = 9;
  for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
    struct window w = open_window(flavor, CELLS);
    MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
    outside_epochs(&w);
    begin(&w, LOCK_ALL);
    outside_the_window(&w);
    arguments(&w);
    end(&w, LOCK_ALL);
    for (int i = 0; i < CELLS; i++) CHECK(w.cells[i] == 0 && data[i] == 9);
    close_window(&w);
  }
  creation();
  return MPI_Finalize();
}
