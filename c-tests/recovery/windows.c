/* ranks: 3; ft: ulfm; only: volley */
/* A rank dies with locks held and epochs open. What needs it fails, and accesses between the others go on. */
#include "../rma/windows.h"
#include "recovery.h"

enum { VICTIM = 2, LONG = 20000 };
enum { PASSIVE, HELD, FENCED, POSTED, USES };
static long data[LONG];

/* Any call of the epoch may be the one that reports a failure. Returns its class. */
static int locked_access(struct window *w, int target) {
  int code = MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, w->win);
  if (code) return error_class(code);
  code = MPI_Get(data, LONG, MPI_LONG, target, at(w, target, 0), LONG, MPI_LONG, w->win);
  int unlocked = MPI_Win_unlock(target, w->win);
  return error_class(code ?: unlocked);
}

static void survive(struct window *w) {
  /* The first of these waits for the lock as its holder dies. What it guarded is suspect, so either outcome is right. */
  int class = locked_access(&w[HELD], 0);
  CHECK(class == FAILED || class == MPI_SUCCESS);
  CHECK_ERROR(MPI_Win_fence(0, w[FENCED].win) ?: MPI_Win_fence(0, w[FENCED].win), FAILED);

  MPI_Group victim = group_of(&w[POSTED], VICTIM);
  CHECK_ERROR(MPI_Win_post(victim, 0, w[POSTED].win) ?: MPI_Win_wait(w[POSTED].win), FAILED);
  MPI_Group_free(&victim);

  CHECK_EQ(locked_access(&w[PASSIVE], VICTIM), FAILED);
  CHECK_EQ(locked_access(&w[PASSIVE], !rank), MPI_SUCCESS);
  CHECK_EQ(data[LONG - 1], 100 + !rank);
  meet();
  for (int use = 0; use < USES; use++) {
    class = error_class(MPI_Win_free(&w[use].win));
    CHECK((class == FAILED || class == MPI_SUCCESS) && w[use].win == MPI_WIN_NULL);
    if (w[use].flavor == CREATE || w[use].flavor == DYNAMIC) free(w[use].cells);
    free(w[use].bases);
    MPI_Comm_free(&w[use].comm);
  }
}

int main(void) {
  struct window windows[FLAVORS][USES];
  start_tolerant();
  /* A shared window holds all ranks only if they are on one node. */
  MPI_Comm node;
  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
    for (int use = 0; use < USES; use++) {
      struct window *w = &windows[flavor][use];
      *w = open_window(flavor == SHARED && size_of(node) < size ? ALLOCATE : flavor, LONG);
      MPI_Win_set_errhandler(w->win, MPI_ERRORS_RETURN);
      w->cells[LONG - 1] = 100 + rank;
      if (use == FENCED) OK(MPI_Win_fence(0, w->win));
      if (use == HELD && rank == VICTIM) OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win));
      if (use == HELD && rank == VICTIM) fetch(w, 0, 0, MPI_SUM, 1);
    }
  }
  MPI_Comm_free(&node);
  kill_rank(VICTIM, 50);
  for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) survive(windows[flavor]);
  return finish(1);
}
