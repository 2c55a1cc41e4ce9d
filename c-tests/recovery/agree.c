/* ranks: 4 5; ft: ulfm */
/* Agreement and shrinking: with no failure, with failures that are not acknowledged yet, and between two groups. */
#include "recovery.h"

enum { EVEN = 0x55 };

/* Each rank clears its own bit, so the result tells who took part. */
static void agree(MPI_Comm comm, int class, int voters) {
  MPI_Request request;
  int flag = ~(1 << rank);
  CHECK_ERROR(MPIX_Comm_agree(comm, &flag), class);
  CHECK_EQ(~flag, voters);
  flag = ~(1 << rank);
  OK(MPIX_Comm_iagree(comm, &flag, &request));
  CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), class);
  CHECK_EQ(~flag, voters);
}

static void acknowledge(MPI_Comm comm, int most, int expected) {
  int count;
  OK(MPIX_Comm_ack_failed(comm, most, &count));
  CHECK_EQ(count, expected);
}

int main(void) {
  start_tolerant();
  MPI_Comm comm = duplicate(WORLD), inter = two_sides(), smaller;
  int alive = (1 << size) - 1, other_side = rank % 2 ? EVEN : ~EVEN, sum;
  agree(comm, MPI_SUCCESS, alive);
  agree(inter, MPI_SUCCESS, alive & other_side);
  acknowledge(comm, size, 0);

  kill_rank(0, 10);
  agree(comm, FAILED, alive &= ~1);
  CHECK_EQ(group_from(MPIX_Comm_get_failed, comm), 1);
  CHECK_EQ(group_from(MPIX_Comm_failure_get_acked, comm), 0);
  acknowledge(comm, 0, 0);
  OK(MPIX_Comm_failure_ack(comm));
  CHECK_EQ(group_from(MPIX_Comm_failure_get_acked, comm), 1);
  agree(comm, MPI_SUCCESS, alive);

  kill_rank(3, 0);
  agree(comm, FAILED, alive &= ~8);
  CHECK_EQ(group_from(MPIX_Comm_get_failed, comm), 9);
  acknowledge(comm, 0, 1);
  acknowledge(comm, size, 2);
  agree(comm, MPI_SUCCESS, alive);
  MPIX_Comm_revoke(comm);
  agree(comm, MPI_SUCCESS, alive);

  OK(MPIX_Comm_shrink(comm, &smaller));
  CHECK_EQ(group_from(MPI_Comm_group, smaller), alive);
  CHECK_EQ(group_from(MPIX_Comm_get_failed, smaller), 0);
  int ranks[size], count = size_of(smaller);
  OK(MPI_Allgather(&rank, 1, MPI_INT, ranks, 1, MPI_INT, smaller));
  for (int i = 1; i < count; i++) CHECK(ranks[i - 1] < ranks[i]);
  MPI_Comm_free(&smaller);

  agree(inter, FAILED, alive & other_side);
  OK(MPIX_Comm_shrink(inter, &smaller));
  CHECK_EQ(group_from(MPI_Comm_group, smaller), alive & ~other_side);
  CHECK_EQ(group_from(MPI_Comm_remote_group, smaller), alive & other_side);
  OK(MPI_Allreduce(&(int){1 << rank}, &sum, 1, MPI_INT, MPI_SUM, smaller));
  CHECK_EQ(sum, alive & other_side);
  MPI_Comm_free(&smaller);
  MPI_Comm_free(&inter);
  MPI_Comm_free(&comm);
  return finish(2);
}
