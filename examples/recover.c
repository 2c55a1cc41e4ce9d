/* Heat spreads along a rod, and a rank dies on the way. The others spawn a replacement, and get the same result.
 *
 *     mpicc -O2 recover.c -o recover && mpiexec --with-ft ulfm -n 4 ./recover
 *
 * Every rank keeps the whole rod as it was after the last step that all have finished, so any survivor can pass it on.
 */
#include <mpi.h>

#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { POINTS = 1000, STEPS = 100, FATAL_STEP = 40 };

static struct {
  int ranks, step;
  double heat[POINTS];
} state = {.heat[POINTS / 2] = 1};

/* Whether a call has succeeded at every rank. All that are alive get the same answer. */
static int succeeded(int code, MPI_Comm comm) {
  /* Some may be waiting for this rank. Revoking ends their calls. */
  if (code != MPI_SUCCESS) MPIX_Comm_revoke(comm);
  int flag = code == MPI_SUCCESS;
  return MPIX_Comm_agree(comm, &flag) == MPI_SUCCESS && flag;
}

/* Each rank computes its share of the points, and all get the sum of the shares. */
static int advance(MPI_Comm comm, double *next) {
  int rank;
  MPI_Comm_rank(comm, &rank);
  memset(next, 0, sizeof state.heat);
  for (int i = 1 + rank; i < POINTS - 1; i += state.ranks)
    next[i] = (state.heat[i - 1] + state.heat[i] + state.heat[i + 1]) / 3;
  return MPI_Allreduce(MPI_IN_PLACE, next, POINTS, MPI_DOUBLE, MPI_SUM, comm);
}

/* The survivors and the new ranks become one communicator, and rank 0, a survivor, tells all where the work stands.
 * A further death at this point ends the job. */
static MPI_Comm merge(MPI_Comm *inter, int is_new) {
  MPI_Comm comm;
  MPI_Intercomm_merge(*inter, is_new, &comm);
  MPI_Comm_free(inter);
  MPI_Bcast(&state, sizeof state, MPI_BYTE, 0, comm);
  return comm;
}

static MPI_Comm repair(MPI_Comm *broken, char *program) {
  MPI_Comm survivors, inter;
  int rank, size;
  MPIX_Comm_shrink(*broken, &survivors);
  MPI_Comm_free(broken);
  MPI_Comm_set_errhandler(survivors, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(survivors, &rank);
  MPI_Comm_size(survivors, &size);
  if (rank == 0) printf("step %d: %d of %d ranks are left\n", state.step, size, state.ranks);
  MPI_Comm_spawn(program, MPI_ARGV_NULL, state.ranks - size, MPI_INFO_NULL, 0, survivors, &inter, MPI_ERRCODES_IGNORE);
  MPI_Comm_free(&survivors);
  return merge(&inter, 0);
}

int main(int argc, char **argv) {
  MPI_Comm comm, parent;
  int rank, is_doomed = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_get_parent(&parent);
  if (parent == MPI_COMM_NULL) {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_size(comm, &state.ranks);
    MPI_Comm_rank(comm, &rank);
    is_doomed = rank == 1;
  } else {
    comm = merge(&parent, 1);
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);

  while (state.step < STEPS) {
    double next[POINTS];
    if (is_doomed && state.step == FATAL_STEP) raise(SIGKILL);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    if (succeeded(advance(comm, next), comm)) {
      memcpy(state.heat, next, sizeof next);
      state.step++;
    } else {
      comm = repair(&comm, argv[0]);
    }
  }

  int size;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  if (rank == size - 1) printf("step %d: %d ranks find %.12f in the middle\n", state.step, size, state.heat[POINTS / 2]);
  MPI_Comm_free(&comm);
  MPI_Finalize();
  return 0;
}
