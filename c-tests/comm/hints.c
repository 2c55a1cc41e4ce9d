/* ranks: 1 3 */
/* Assertions hold when every rank makes them, and MPI_Comm_get_info reports those in force. */
#include "members.h"

#define NO_ANY_TAG "mpi_assert_no_any_tag"
#define NO_ANY_SOURCE "mpi_assert_no_any_source"
#define EXACT_LENGTH "mpi_assert_exact_length"

static int holds(MPI_Comm comm, const char *key) {
  MPI_Info info;
  char value[8];
  int flag, length = sizeof value;
  MPI_Comm_get_info(comm, &info);
  MPI_Info_get_string(info, key, &length, value, &flag);
  MPI_Info_free(&info);
  CHECK(flag && (!strcmp(value, "true") || !strcmp(value, "false")));
  return value[0] == 't';
}

int main(void) {
  MPI_Comm comm, copy;
  MPI_Info info;
  MPI_Request request;
  MPI_Init(NULL, NULL);
  int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
  CHECK(!holds(MPI_COMM_WORLD, NO_ANY_TAG));

  MPI_Info_create(&info);
  MPI_Info_set(info, NO_ANY_TAG, "true");
  MPI_Info_set(info, NO_ANY_SOURCE, rank == 2 ? "false" : "true");
  MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
  CHECK(holds(comm, NO_ANY_TAG) && holds(comm, NO_ANY_SOURCE) == (size < 3) && !holds(comm, EXACT_LENGTH));

  /* Hints are not inherited, and one rank without them is enough to turn them off. */
  MPI_Comm_dup(comm, &copy);
  CHECK(!holds(copy, NO_ANY_TAG));
  expect_peers(copy, size, 0, 1);
  MPI_Comm_idup_with_info(comm, rank == 1 ? MPI_INFO_NULL : info, &copy, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(holds(copy, NO_ANY_TAG) == (size == 1));
  expect_peers(copy, size, 0, 1);
  MPI_Comm_idup_with_info(comm, info, &copy, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(holds(copy, NO_ANY_TAG));
  expect_peers(copy, size, 0, 1);

  /* An assertion that decides how messages travel cannot be withdrawn. The others come and go. */
  MPI_Info_set(info, NO_ANY_TAG, "false"), MPI_Info_set(info, EXACT_LENGTH, "true");
  MPI_Comm_set_info(comm, info);
  CHECK(holds(comm, NO_ANY_TAG) && holds(comm, EXACT_LENGTH));
  MPI_Info_set(info, EXACT_LENGTH, "false");
  MPI_Comm_set_info(comm, info);
  CHECK(!holds(comm, EXACT_LENGTH));
  expect_peers(comm, size, 0, 1);
  MPI_Info_free(&info);
  return MPI_Finalize();
}
