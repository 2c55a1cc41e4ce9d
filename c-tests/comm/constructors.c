/* ranks: 1 2 5 */
/* Each constructor of intracommunicators gives the right processes, in the right order, with their own context. */
#include "members.h"

#define WORLD MPI_COMM_WORLD

static int rank, size;

static void duplicates_do_not_share_messages(void) {
  MPI_Comm copy;
  MPI_Request send;
  int flag, got;
  MPI_Comm_dup(WORLD, &copy);
  CHECK(compare(copy, copy) == MPI_IDENT && compare(copy, WORLD) == MPI_CONGRUENT);
  MPI_Isend(&rank, 1, MPI_INT, rank, 3, copy, &send);
  MPI_Probe(rank, 3, copy, MPI_STATUS_IGNORE);
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, MPI_STATUS_IGNORE);
  CHECK(!flag);
  MPI_Recv(&got, 1, MPI_INT, rank, 3, copy, MPI_STATUS_IGNORE);
  MPI_Wait(&send, MPI_STATUS_IGNORE);
  expect_peers(copy, size, 0, 1);
}

static void splits(void) {
  MPI_Comm part;
  MPI_Comm_split(WORLD, rank % 2, 0, &part);
  CHECK(compare(part, WORLD) == (size > 1 ? MPI_UNEQUAL : MPI_CONGRUENT));
  expect_peers(part, (size + 1 - rank % 2) / 2, rank % 2, 2);
  MPI_Comm_split(WORLD, 2000000000, -rank, &part);
  CHECK(compare(part, WORLD) == (size > 1 ? MPI_SIMILAR : MPI_CONGRUENT));
  expect_peers(part, size, size - 1, -1);
  MPI_Comm_split(WORLD, rank ? 1 : MPI_UNDEFINED, 7, &part);
  if (rank) expect_peers(part, size - 1, 1, 1);
  else CHECK(part == MPI_COMM_NULL);
}

static void from_groups(void) {
  MPI_Comm made;
  MPI_Group mine = every(rank % 2, 2), even = every(0, 2), reversed = every(size - 1, -1);
  MPI_Comm_create(WORLD, mine, &made), expect_peers(made, (size + 1 - rank % 2) / 2, rank % 2, 2);
  MPI_Comm_create(WORLD, even, &made);
  if (rank % 2) CHECK(made == MPI_COMM_NULL);
  else expect_peers(made, (size + 1) / 2, 0, 2);

  if (rank % 2 == 0) MPI_Comm_create_group(WORLD, even, 5, &made), expect_peers(made, (size + 1) / 2, 0, 2);
  MPI_Comm_create_group(WORLD, reversed, 5, &made), expect_peers(made, size, size - 1, -1);
  MPI_Comm_create_group(WORLD, MPI_GROUP_EMPTY, 5, &made);
  CHECK(made == MPI_COMM_NULL);
  MPI_Comm_create_from_group(reversed, "org.example.reversed", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
  expect_peers(made, size, size - 1, -1);
  MPI_Group_free(&mine), MPI_Group_free(&even), MPI_Group_free(&reversed);
}

/* Rank 0 starts its duplicates only when the last rank has started all of its own. */
static void idup_does_not_wait(void) {
  MPI_Comm copies[3];
  MPI_Request requests[3];
  if (rank == 0 && size > 1) MPI_Recv(NULL, 0, MPI_INT, size - 1, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Comm_idup(WORLD, &copies[0], &requests[0]);
  MPI_Comm_idup_with_info(WORLD, MPI_INFO_NULL, &copies[1], &requests[1]);
  MPI_Comm_idup(WORLD, &copies[2], &requests[2]);
  if (rank == size - 1 && size > 1) MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
  MPI_Barrier(WORLD);
  for (int i = 0; i < 3; i++) MPI_Wait(&requests[(i + rank) % 3], MPI_STATUS_IGNORE);
  for (int i = 0; i < 3; i++) expect_peers(copies[i], size, 0, 1);
}

static void a_receive_outlives_its_communicator(void) {
  MPI_Comm copy;
  MPI_Request requests[2];
  int got = -1;
  MPI_Comm_dup(WORLD, &copy);
  MPI_Irecv(&got, 1, MPI_INT, (rank + 1) % size, 0, copy, &requests[0]);
  MPI_Issend(&rank, 1, MPI_INT, (rank + size - 1) % size, 0, copy, &requests[1]);
  MPI_Comm_free(&copy);
  for (int i = 0; i < 2; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  CHECK(got == (rank + 1) % size);
}

int main(void) {
  MPI_Comm other;
  MPI_Init(NULL, NULL);
  rank = rank_in(WORLD), size = size_of(WORLD);
  duplicates_do_not_share_messages();
  splits();
  from_groups();
  idup_does_not_wait();
  a_receive_outlives_its_communicator();
  MPI_Comm_dup(MPI_COMM_SELF, &other), expect_peers(other, 1, rank, 1);
  MPI_Comm_dup(WORLD, &other), MPI_Comm_disconnect(&other);
  CHECK(other == MPI_COMM_NULL);
  other = WORLD, MPI_Comm_get_parent(&other);
  CHECK(other == MPI_COMM_NULL);
  return MPI_Finalize();
}
