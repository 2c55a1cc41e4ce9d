/* What the tests of fault tolerance share. */
#include <mpi.h>

#include <mpi-ext.h>
#include <signal.h>
#include <unistd.h>

#include "../p2p/common.h"

#define FAILED MPIX_ERR_PROC_FAILED
#define REVOKED MPIX_ERR_REVOKED
#define OK(call) CHECK_ERROR(call, MPI_SUCCESS)

static inline void start_tolerant(void) {
  start(MPI_THREAD_SINGLE);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

static inline MPI_Comm duplicate(MPI_Comm comm) {
  MPI_Comm copy;
  OK(MPI_Comm_dup(comm, &copy));
  return copy;
}

static inline int size_of(MPI_Comm comm) {
  int found;
  MPI_Comm_size(comm, &found);
  return found;
}

/* A barrier that neither a death nor a revocation can break. */
static inline void meet(void) { MPIX_Comm_agree(WORLD, &(int){1}); }

/* This rank of the world dies, some milliseconds after all have finished what came before. */
static inline void kill_rank(int victim, int milliseconds) {
  meet();
  if (rank == victim) usleep(1000 * milliseconds), raise(SIGKILL);
}

/* The members of a group as a set of the world's ranks. Frees the group. */
static inline int bits_of(MPI_Group group) {
  int count, bits = 0, translated;
  MPI_Group world;
  MPI_Comm_group(WORLD, &world);
  MPI_Group_size(group, &count);
  for (int i = 0; i < count; i++) MPI_Group_translate_ranks(group, 1, &i, world, &translated), bits |= 1 << translated;
  MPI_Group_free(&world);
  if (group != MPI_GROUP_EMPTY) MPI_Group_free(&group);
  return bits;
}

static inline int group_from(int (*get)(MPI_Comm, MPI_Group *), MPI_Comm comm) {
  MPI_Group group;
  OK(get(comm, &group));
  return bits_of(group);
}

/* The even and the odd ranks. */
static inline MPI_Comm two_sides(void) {
  MPI_Comm side, inter;
  OK(MPI_Comm_split(WORLD, rank % 2, 0, &side));
  OK(MPI_Intercomm_create(side, 0, WORLD, !(rank % 2), 0, &inter));
  MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
  MPI_Comm_free(&side);
  return inter;
}

/* A rank that fails a check is just one more death, so the survivors are counted. `run` looks for the line. */
static inline int finish(int deaths) {
  MPI_Comm survivors;
  int first;
  OK(MPIX_Comm_shrink(WORLD, &survivors));
  CHECK_EQ(size_of(survivors), size - deaths);
  OK(MPI_Allreduce(&rank, &first, 1, MPI_INT, MPI_MIN, survivors));
  MPI_Comm_free(&survivors);
  OK(MPI_Finalize());
  if (rank == first) puts("the survivors passed");
  return 0;
}
