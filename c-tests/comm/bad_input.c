/* ranks: 2 */
/* Wrong arguments to the communicator functions give their error classes, and leave the communicators usable. */
#include "members.h"

static int refuse(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag) {
  (void)comm, (void)key, (void)state, (void)in, (void)out, (void)flag;
  return MPI_ERR_OTHER;
}

int main(void) {
  MPI_Comm world = MPI_COMM_WORLD, made, inter, stale;
  int number, key;
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  int rank = rank_in(world);
  MPI_Group all = every(0, 1);

  CHECK_ERROR(MPI_Comm_free(&world), MPI_ERR_COMM);
  MPI_Comm_dup(world, &made), stale = made, MPI_Comm_free(&made);
  CHECK_ERROR(MPI_Comm_rank(stale, &number), MPI_ERR_COMM);
  CHECK_ERROR(MPI_Comm_dup(world, NULL), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Comm_split_type(world, 77, 0, MPI_INFO_NULL, &made), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Comm_create(MPI_COMM_SELF, all, &made), MPI_ERR_GROUP);
  CHECK_ERROR(MPI_Comm_create_group(world, all, MPI_ANY_TAG, &made), MPI_ERR_TAG);
  CHECK_ERROR(MPI_Comm_remote_size(world, &number), MPI_ERR_COMM);
  CHECK_ERROR(MPI_Intercomm_merge(world, 0, &made), MPI_ERR_COMM);
  CHECK_ERROR(MPI_Intercomm_create(world, 2, world, 0, 0, &made), MPI_ERR_RANK);
  /* Only the leader can see these mistakes, and the others hear of them. */
  CHECK_ERROR(MPI_Intercomm_create(world, 0, world, 5, 0, &made), MPI_ERR_RANK);
  CHECK_ERROR(MPI_Intercomm_create(world, 0, world, 1, 0, &made), MPI_ERR_RANK);
  CHECK_ERROR(MPI_Intercomm_create_from_groups(all, 0, all, 1, "", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made),
              MPI_ERR_GROUP);

  MPI_Intercomm_create(MPI_COMM_SELF, 0, world, !rank, 0, &inter);
  CHECK_ERROR(MPI_Comm_create_group(inter, all, 0, &made), MPI_ERR_COMM);
  CHECK_ERROR(MPI_Cart_create(inter, 0, NULL, NULL, 0, &made), MPI_ERR_COMM);
  expect_peers(inter, 1, !rank, 1);

  /* A copy callback that fails on one rank fails only that rank's duplicate. */
  MPI_Comm_create_keyval(refuse, MPI_COMM_NULL_DELETE_FN, &key, NULL);
  if (rank == 0) {
    MPI_Comm_set_attr(world, key, NULL);
    CHECK_ERROR(MPI_Comm_dup(world, &made), MPI_ERR_OTHER);
    CHECK(made == MPI_COMM_NULL);
    MPI_Comm_delete_attr(world, key);
  } else {
    CHECK(MPI_Comm_dup(world, &made) == MPI_SUCCESS);
    MPI_Comm_free(&made);
  }
  MPI_Comm_dup(world, &made), expect_peers(made, 2, 0, 1);
  MPI_Comm_free_keyval(&key), MPI_Group_free(&all);
  return MPI_Finalize();
}
