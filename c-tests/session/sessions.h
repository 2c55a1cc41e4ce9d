/* A session's own communicator of all processes, and a check that it works. */
#include "../check.h"

static inline MPI_Comm everyone_in(MPI_Session session) {
  MPI_Group group;
  MPI_Comm comm;
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "everyone", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Group_free(&group);
  return comm;
}

/* Gives the number of processes. */
static inline int take_roll(MPI_Session session) {
  MPI_Comm comm = everyone_in(session);
  int rank, size, sum;
  MPI_Comm_rank(comm, &rank), MPI_Comm_size(comm, &size);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
  CHECK(sum == size * (size - 1) / 2);
  MPI_Comm_free(&comm);
  return size;
}
