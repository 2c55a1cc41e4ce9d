/* Epochs of one-sided accesses under each kind of synchronization, on a window that is freed and made again. */
#include "window.h"

enum { EVERY_TARGET = -1 };

struct epoch {
  struct step *step;
  struct window *window;
  int count;
  struct access accesses[MOST_ACCESSES];
  struct requests *requests;
};

static bool is_mine(const struct epoch *epoch, const struct access *access, int target) {
  return access->origin == epoch->window->me && (target == EVERY_TARGET || access->target == target);
}

static void finish_accesses(struct epoch *epoch, int target) {
  for (struct access *access = epoch->accesses; access < epoch->accesses + epoch->count; access++)
    if (is_mine(epoch, access, target)) access_finish(access, MPI_STATUS_IGNORE);
}

/* With `passive`, uses the request forms and flushes now and then. */
static void start_accesses(struct epoch *epoch, int target, bool passive) {
  struct step *step = epoch->step;
  maybe_sleep(step);
  for (struct access *access = epoch->accesses; access < epoch->accesses + epoch->count; access++) {
    if (!is_mine(epoch, access, target)) continue;
    access_start(step, epoch->window, access, passive ? epoch->requests : NULL);
    if (passive && one_in(&step->own, 6)) {
      (one_in(&step->own, 2) ? MPI_Win_flush : MPI_Win_flush_local)(access->target, epoch->window->handle);
      finish_accesses(epoch, access->target);
    }
  }
  if (passive) requests_complete(step, epoch->requests);
}

static void with_fence(struct epoch *epoch) {
  MPI_Win_fence(one_in(&epoch->step->shared, 2) ? MPI_MODE_NOPRECEDE : 0, epoch->window->handle);
  start_accesses(epoch, EVERY_TARGET, false);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, epoch->window->handle);
  finish_accesses(epoch, EVERY_TARGET);
  window_check(epoch->window);
}

/* The ranks that access this one, or those that it accesses. */
static MPI_Group partners(const struct epoch *epoch, bool origins) {
  int size = epoch->step->comm.size, me = epoch->window->me, count = 0, *ranks = NEW(epoch->step, int, size);
  for (int rank = 0; rank < size; rank++) {
    bool found = false;
    for (const struct access *access = epoch->accesses; access < epoch->accesses + epoch->count; access++)
      found |= access->origin == (origins ? rank : me) && access->target == (origins ? me : rank);
    if (found) ranks[count++] = rank;
  }
  MPI_Group all, group;
  MPI_Win_get_group(epoch->window->handle, &all);
  MPI_Group_incl(all, count, ranks, &group);
  MPI_Group_free(&all);
  return group;
}

static void with_post_and_start(struct epoch *epoch) {
  MPI_Win win = epoch->window->handle;
  MPI_Group origins = partners(epoch, true), targets = partners(epoch, false);
  maybe_sleep(epoch->step);
  MPI_Win_post(origins, 0, win);
  MPI_Win_start(targets, 0, win);
  MPI_Group_free(&origins);
  MPI_Group_free(&targets);
  start_accesses(epoch, EVERY_TARGET, false);
  MPI_Win_complete(win);
  finish_accesses(epoch, EVERY_TARGET);
  int done = false;
  if (one_in(&epoch->step->own, 2)) MPI_Win_test(win, &done);
  if (!done) MPI_Win_wait(win);
  window_check(epoch->window);
}

static void with_locks(struct epoch *epoch) {
  struct step *step = epoch->step;
  const int *targets = permutation(step, &step->own, step->comm.size);
  for (int i = 0; i < step->comm.size; i++) {
    MPI_Win_lock(one_in(&step->own, 2) ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, targets[i], 0, epoch->window->handle);
    start_accesses(epoch, targets[i], true);
    MPI_Win_unlock(targets[i], epoch->window->handle);
    finish_accesses(epoch, targets[i]);
  }
}

static void with_lock_all(struct epoch *epoch) {
  struct step *step = epoch->step;
  MPI_Win win = epoch->window->handle;
  MPI_Win_lock_all(one_in(&step->shared, 2) ? MPI_MODE_NOCHECK : 0, win);
  start_accesses(epoch, EVERY_TARGET, true);
  if (one_in(&step->own, 3)) {
    MPI_Win_flush_local_all(win);
    finish_accesses(epoch, EVERY_TARGET);
  }
  if (one_in(&step->shared, 2)) {
    MPI_Win_flush_all(win);
    MPI_Barrier(step->comm.handle);
    MPI_Win_sync(win);
    window_check(epoch->window);
  }
  MPI_Win_unlock_all(win);
  finish_accesses(epoch, EVERY_TARGET);
}

/* All ranks race to count up one number, atomically or under an exclusive lock. Each value must be seen once. */
static void race_on_counter(struct step *step, struct window *window) {
  int rank = below(&step->shared, step->comm.size), rounds = 1 + draw_size(&step->shared, 40);
  bool atomic = one_in(&step->shared, 2);
  const struct target *target = &window->targets[rank];
  if (window->element->class != UNSIGNED || target->bytes == 0) return;

  uint64_t actual = 0, expected = 0, value;
  for (int round = 0; round < rounds; round++) {
    uint64_t operand = 1;
    MPI_Win_lock(atomic ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, rank, 0, window->handle);
    if (atomic) {
      MPI_Fetch_and_op(&operand, &value, MPI_UINT64_T, rank, target->address, MPI_SUM, window->handle);
    } else {
      MPI_Get(&value, 1, MPI_UINT64_T, rank, target->address, 1, MPI_UINT64_T, window->handle);
      MPI_Win_flush(rank, window->handle);
      operand += value;
      MPI_Put(&operand, 1, MPI_UINT64_T, rank, target->address, 1, MPI_UINT64_T, window->handle);
    }
    MPI_Win_unlock(rank, window->handle);
    actual += mix(value, 0);
  }
  MPI_Allreduce(MPI_IN_PLACE, &actual, 1, MPI_UINT64_T, MPI_SUM, step->comm.handle);

  memcpy(&value, target->model, sizeof value);
  for (int i = 0; i < rounds * step->comm.size; i++) expected += mix(value++, 0);
  memcpy(target->model, &value, sizeof value);
  check_equal(atomic ? "a counter under MPI_Fetch_and_op" : "a counter under exclusive locks", "the hash of its values",
              actual, expected);
}

/* Checks this rank's part once the others' accesses are complete, and before their next ones. */
static void inspect(struct step *step, struct window *window) {
  MPI_Barrier(step->comm.handle);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, window->me, 0, window->handle);
  window_check(window);
  MPI_Win_unlock(window->me, window->handle);
  MPI_Barrier(step->comm.handle);
}

static void refill(struct step *step, struct window *window) {
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, window->me, 0, window->handle);
  window_fill(step, window);
  MPI_Win_unlock(window->me, window->handle);
  MPI_Barrier(step->comm.handle);
}

static void run_epoch(struct step *step, struct window *window) {
  static const struct {
    const char *name;
    void (*run)(struct epoch *);
  } styles[] = {{"fence", with_fence},
                {"post and start", with_post_and_start},
                {"lock", with_locks},
                {"lock_all", with_lock_all}};
  struct epoch *epoch = NEW(step, struct epoch, 1);
  epoch->step = step;
  epoch->window = window;
  epoch->count = draw_accesses(step, window, epoch->accesses);
  epoch->requests = requests_new(step, epoch->count);
  size_t style = below(&step->shared, LENGTH(styles));
  trace("an epoch of %d accesses under %s", epoch->count, styles[style].name);
  styles[style].run(epoch);
}

void rma_step(struct step *step) {
  struct window *window = draw_window(step);
  for (int lives = between(&step->shared, 1, 2); lives--;) {
    window_open(step, window);
    refill(step, window);
    for (int epochs = between(&step->shared, 1, 3); epochs--;) {
      if (one_in(&step->shared, 8)) race_on_counter(step, window);
      else run_epoch(step, window);
      inspect(step, window);
      if (epochs && one_in(&step->shared, 3)) refill(step, window);
    }
    window_close(window);
  }
}
