/* What the tests of one-sided communication share: a window of each kind, and an epoch of each kind. */
#ifndef WINDOWS_H
#define WINDOWS_H

#include <time.h>

#include "../check.h"

enum flavor { CREATE, ALLOCATE, SHARED, DYNAMIC, FLAVORS };
enum epoch { FENCE, ACTIVE, LOCK_EXCLUSIVE, LOCK_SHARED, LOCK_ALL, EPOCHS };

/* Each rank exposes the same number of cells, zeroes at first. */
struct window {
  MPI_Win win;
  MPI_Comm comm;
  int rank, size, left, right;
  enum flavor flavor;
  long *cells;
  MPI_Aint *bases;
};

static inline struct window open_window_on(MPI_Comm comm, enum flavor flavor, MPI_Aint count) {
  struct window w = {.flavor = flavor};
  MPI_Aint bytes = count * (MPI_Aint)sizeof(long), base = 0;
  if (flavor == SHARED) MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &w.comm);
  else MPI_Comm_dup(comm, &w.comm);
  MPI_Comm_rank(w.comm, &w.rank);
  MPI_Comm_size(w.comm, &w.size);
  w.left = (w.rank + w.size - 1) % w.size;
  w.right = (w.rank + 1) % w.size;
  if (flavor == CREATE || flavor == DYNAMIC) w.cells = malloc(bytes);
  if (flavor == CREATE) MPI_Win_create(w.cells, bytes, sizeof(long), MPI_INFO_NULL, w.comm, &w.win);
  if (flavor == ALLOCATE) MPI_Win_allocate(bytes, sizeof(long), MPI_INFO_NULL, w.comm, &w.cells, &w.win);
  if (flavor == SHARED) MPI_Win_allocate_shared(bytes, sizeof(long), MPI_INFO_NULL, w.comm, &w.cells, &w.win);
  if (flavor == DYNAMIC) {
    MPI_Win_create_dynamic(MPI_INFO_NULL, w.comm, &w.win);
    MPI_Win_attach(w.win, w.cells, bytes);
    MPI_Get_address(w.cells, &base);
  }
  memset(w.cells, 0, bytes);
  w.bases = malloc(w.size * sizeof *w.bases);
  MPI_Allgather(&base, 1, MPI_AINT, w.bases, 1, MPI_AINT, w.comm);
  return w;
}

static inline struct window open_window(enum flavor flavor, MPI_Aint count) {
  return open_window_on(MPI_COMM_WORLD, flavor, count);
}

static inline void close_window(struct window *w) {
  MPI_Barrier(w->comm);
  if (w->flavor == DYNAMIC) MPI_Win_detach(w->win, w->cells);
  MPI_Win_free(&w->win);
  if (w->flavor == CREATE || w->flavor == DYNAMIC) free(w->cells);
  free(w->bases);
  MPI_Comm_free(&w->comm);
}

/* The displacement of a rank's cell. */
static inline MPI_Aint at(const struct window *w, int rank, MPI_Aint cell) {
  return w->flavor == DYNAMIC ? MPI_Aint_add(w->bases[rank], cell * (MPI_Aint)sizeof(long)) : cell;
}

static inline MPI_Group group_of(const struct window *w, int rank) {
  MPI_Group all, one;
  MPI_Win_get_group(w->win, &all);
  MPI_Group_incl(all, 1, &rank, &one);
  MPI_Group_free(&all);
  return one;
}

/* Starts an epoch in which every rank accesses the one to its right. */
static inline void begin(const struct window *w, enum epoch epoch) {
  if (epoch == FENCE) MPI_Win_fence(MPI_MODE_NOPRECEDE, w->win);
  if (epoch == ACTIVE) {
    MPI_Group origin = group_of(w, w->left), target = group_of(w, w->right);
    MPI_Win_post(origin, 0, w->win);
    MPI_Win_start(target, 0, w->win);
    MPI_Group_free(&origin);
    MPI_Group_free(&target);
  }
  if (epoch > ACTIVE) MPI_Barrier(w->comm);
  if (epoch == LOCK_EXCLUSIVE) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, w->right, 0, w->win);
  if (epoch == LOCK_SHARED) MPI_Win_lock(MPI_LOCK_SHARED, w->right, 0, w->win);
  if (epoch == LOCK_ALL) MPI_Win_lock_all(0, w->win);
}

/* Ends it, after which each rank may read its own cells. */
static inline void end(const struct window *w, enum epoch epoch) {
  if (epoch == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win);
  if (epoch == ACTIVE) MPI_Win_complete(w->win), MPI_Win_wait(w->win);
  if (epoch == LOCK_EXCLUSIVE || epoch == LOCK_SHARED) MPI_Win_unlock(w->right, w->win);
  if (epoch == LOCK_ALL) MPI_Win_unlock_all(w->win);
  if (epoch > ACTIVE) MPI_Barrier(w->comm);
}

/* Applies `op` to a cell in a passive epoch, and returns its value from before. */
static inline long fetch(const struct window *w, int rank, MPI_Aint cell, MPI_Op op, long operand) {
  long old;
  MPI_Fetch_and_op(&operand, &old, MPI_LONG, rank, at(w, rank, cell), op, w->win);
  MPI_Win_flush(rank, w->win);
  return old;
}

static inline long swap_if(const struct window *w, int rank, MPI_Aint cell, long expected, long value) {
  long old;
  MPI_Compare_and_swap(&value, &expected, &old, MPI_LONG, rank, at(w, rank, cell), w->win);
  MPI_Win_flush(rank, w->win);
  return old;
}

/* Sleeps outside MPI. */
static inline void pause_ms(long milliseconds) { nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL); }

#endif
