/* What the tests of dynamic processes share. Each test spawns copies of itself. */
#include <unistd.h>

#include "../p2p/common.h"

#define NONE MPI_INFO_NULL
static char *self;
static MPI_Comm parent;

static inline void start_as(char *program, int level) {
  self = realpath(program, NULL);
  start(level);
  MPI_Comm_get_parent(&parent);
}

static inline int is_child(void) { return parent != MPI_COMM_NULL; }

static inline int rank_in(MPI_Comm comm) {
  int found;
  MPI_Comm_rank(comm, &found);
  return found;
}

static inline int size_of(MPI_Comm comm) {
  int found;
  MPI_Comm_size(comm, &found);
  return found;
}

static inline int remote_size(MPI_Comm comm) {
  int found;
  MPI_Comm_remote_size(comm, &found);
  return found;
}

/* Spawns `count` copies, whose argument is `role`. */
static inline MPI_Comm spawn(MPI_Comm comm, int count, char *role) {
  MPI_Comm children;
  MPI_Comm_spawn(self, (char *[]){role, NULL}, count, NONE, 0, comm, &children, MPI_ERRCODES_IGNORE);
  return children;
}

/* Every process of each side exchanges a message with every process of the other. */
static inline void greet(MPI_Comm inter) {
  int me = rank_in(inter), others = remote_size(inter), heard, sum;
  MPI_Request sends[others];
  for (int other = 0; other < others; other++) MPI_Isend(&me, 1, MPI_INT, other, 9, inter, &sends[other]);
  for (int other = 0; other < others; other++) {
    MPI_Recv(&heard, 1, MPI_INT, other, 9, inter, MPI_STATUS_IGNORE);
    CHECK_EQ(heard, other);
    MPI_Wait(&sends[other], MPI_STATUS_IGNORE);
  }
  MPI_Allreduce(&me, &sum, 1, MPI_INT, MPI_SUM, inter);
  CHECK_EQ(sum, others * (others - 1) / 2);
}

/* The barrier keeps the parents from succeeding before the children have passed their checks. */
static inline void part(MPI_Comm *comm) {
  MPI_Barrier(*comm);
  MPI_Comm_disconnect(comm);
  CHECK(*comm == MPI_COMM_NULL);
}

static inline int finish(void) {
  if (is_child()) part(&parent);
  free(self);
  return MPI_Finalize();
}
