/* ranks: 2 4; ft: ulfm */
/* Revoking ends a communicator's pending and new operations at all ranks, and no other communicator's. */
#include "recovery.h"

enum { LONG = 1 << 20 };
static char out[LONG], in[LONG];

static void revoke_soon(MPI_Comm comm) {
  usleep(20000);
  OK(MPIX_Comm_revoke(comm));
}

static void afterwards(MPI_Comm comm) {
  int flag;
  MPI_Comm other;
  OK(MPIX_Comm_is_revoked(comm, &flag));
  CHECK(flag);
  OK(MPIX_Comm_revoke(comm));
  CHECK_ERROR(MPI_Send(out, 1, MPI_CHAR, 0, 0, comm), REVOKED);
  CHECK_ERROR(MPI_Recv(in, 1, MPI_CHAR, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE), REVOKED);
  CHECK_ERROR(MPI_Send(out, 0, MPI_CHAR, MPI_PROC_NULL, 0, comm), REVOKED);
  CHECK_ERROR(MPI_Recv(in, 0, MPI_CHAR, MPI_PROC_NULL, 0, comm, MPI_STATUS_IGNORE), REVOKED);
  CHECK_ERROR(MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE), REVOKED);
  CHECK_ERROR(MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, comm), REVOKED);
  CHECK_ERROR(MPI_Comm_dup(comm, &other), REVOKED);
  CHECK_EQ(group_from(MPIX_Comm_get_failed, comm), 0);
  OK(MPIX_Comm_shrink(comm, &other));
  CHECK_EQ(size_of(other), size_of(comm));
  OK(MPIX_Comm_is_revoked(other, &flag));
  CHECK(!flag);
  OK(MPI_Barrier(other));
  OK(MPI_Comm_free(&other));
  OK(MPI_Comm_free(&comm));
}

enum { RECEIVE, SEND, PROBE, BARRIER, ALLREDUCE, BLOCKING };

/* Rank 0 never takes part, and revokes instead. */
static void blocked(int call) {
  MPI_Comm comm = duplicate(WORLD);
  meet();
  if (rank == 0) revoke_soon(comm);
  else if (call == RECEIVE) CHECK_ERROR(MPI_Recv(in, 1, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE), REVOKED);
  else if (call == SEND) CHECK_ERROR(MPI_Ssend(out, LONG, MPI_CHAR, 0, 1, comm), REVOKED);
  else if (call == PROBE) CHECK_ERROR(MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE), REVOKED);
  else if (call == BARRIER) CHECK_ERROR(MPI_Barrier(comm), REVOKED);
  else CHECK_ERROR(MPI_Allreduce(out, in, LONG, MPI_BYTE, MPI_BOR, comm), REVOKED);
  afterwards(comm);
}

/* The revoker's own requests end too. A receive on a duplicate stays. */
static void pending(MPI_Comm comm) {
  MPI_Comm copy = duplicate(WORLD);
  MPI_Request requests[2], bystander;
  int value = -1;
  OK(MPI_Irecv(&value, 1, MPI_INT, (rank + 1) % size, 0, copy, &bystander));
  OK(MPI_Irecv(in, LONG, MPI_CHAR, MPI_ANY_SOURCE, 0, comm, &requests[0]));
  OK(MPI_Issend(out, 1, MPI_CHAR, 0, 1, comm, &requests[1]));
  meet();
  if (rank == size - 1) revoke_soon(comm);
  for (int i = 0; i < 2; i++) CHECK_ERROR(MPI_Wait(&requests[i], MPI_STATUS_IGNORE), REVOKED);
  afterwards(comm);
  OK(MPI_Send(&rank, 1, MPI_INT, (rank + size - 1) % size, 0, copy));
  OK(MPI_Wait(&bystander, MPI_STATUS_IGNORE));
  CHECK_EQ(value, (rank + 1) % size);
  MPI_Comm_free(&copy);
}

int main(void) {
  start_tolerant();
  for (int call = 0; call < BLOCKING; call++) blocked(call);
  pending(duplicate(WORLD));
  pending(two_sides());
  return finish(0);
}
