/* ranks: 2 5 */
/* Intercommunicators between the even and the odd ranks, and everything that can be made from them. */
#include "members.h"

static int rank, size, side, remote;

static void expect_other_side(MPI_Comm inter) {
  int flag;
  MPI_Comm_test_inter(inter, &flag);
  CHECK(flag && rank_in(inter) == rank / 2 && size_of(inter) == size - remote);
  expect_peers(inter, remote, !side, 2);
}

static void merges(MPI_Comm inter) {
  MPI_Comm merged;
  int places = 0, place;
  MPI_Intercomm_merge(inter, side ? 0 : 9, &merged);
  CHECK(size_of(merged) == size && rank_in(merged) == rank / 2 + (side ? 0 : remote));
  MPI_Comm_free(&merged);
  /* With equal wishes either order will do, but both sides must choose the same. */
  MPI_Intercomm_merge(inter, 1, &merged);
  place = 1 << rank_in(merged);
  MPI_Allreduce(&place, &places, 1, MPI_INT, MPI_SUM, merged);
  CHECK(places == (1 << size) - 1);
  MPI_Comm_free(&merged);
}

static void parts(MPI_Comm inter) {
  MPI_Comm part;
  MPI_Group leader = every(side, 99);
  MPI_Comm_split(inter, 4, -rank, &part), expect_peers(part, remote, !side + 2 * (remote - 1), -2);
  MPI_Comm_split(inter, rank / 2, 0, &part);
  if ((rank ^ 1) < size) expect_peers(part, 1, rank ^ 1, 1);
  else CHECK(part == MPI_COMM_NULL);

  MPI_Comm_create(inter, leader, &part);
  if (rank < 2) expect_peers(part, 1, !side, 1);
  else CHECK(part == MPI_COMM_NULL);
  MPI_Comm_create(inter, side ? leader : MPI_GROUP_EMPTY, &part);
  CHECK(part == MPI_COMM_NULL);
  MPI_Group_free(&leader);
}

int main(void) {
  MPI_Comm half, inter, made;
  MPI_Request request;
  MPI_Init(NULL, NULL);
  rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), side = rank % 2, remote = (size + side) / 2;
  MPI_Comm_split(MPI_COMM_WORLD, side, 0, &half);

  /* The last of each side leads, and only leaders need a peer communicator. */
  int leader = size_of(half) - 1, remote_leader = !side + 2 * (remote - 1);
  MPI_Intercomm_create(half, leader, rank / 2 == leader ? MPI_COMM_WORLD : MPI_COMM_NULL, remote_leader, 11, &inter);
  CHECK(compare(inter, half) == MPI_UNEQUAL);
  MPI_Comm_dup(inter, &made);
  CHECK(compare(inter, made) == MPI_CONGRUENT);
  expect_other_side(made);
  MPI_Comm_idup_with_info(inter, MPI_INFO_NULL, &made, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
  expect_other_side(made);
  merges(inter);
  parts(inter);

  MPI_Group mine = every(side, 2), theirs = every(!side, 2);
  MPI_Intercomm_create_from_groups(mine, leader, theirs, remote - 1, "sides", MPI_INFO_NULL, MPI_ERRORS_ABORT, &made);
  expect_other_side(made);
  expect_other_side(inter);
  MPI_Group_free(&mine), MPI_Group_free(&theirs), MPI_Comm_free(&half);
  return MPI_Finalize();
}
