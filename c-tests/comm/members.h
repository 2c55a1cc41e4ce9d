/* Checks on who belongs to a communicator, made both by asking and by sending. */
#include "../check.h"

static inline int rank_in(MPI_Comm comm) {
  int rank;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

static inline int size_of(MPI_Comm comm) {
  int size;
  MPI_Comm_size(comm, &size);
  return size;
}

static inline int compare(MPI_Comm a, MPI_Comm b) {
  int result;
  MPI_Comm_compare(a, b, &result);
  return result;
}

/* Checks that rank i of the peers is rank `first + i * stride` of MPI_COMM_WORLD, and frees the communicator. */
static inline void expect_peers(MPI_Comm comm, int count, int first, int stride) {
  int inter, size, me = rank_in(MPI_COMM_WORLD), all[16];
  MPI_Group peers, world;
  MPI_Request sends[16];
  MPI_Comm_test_inter(comm, &inter);
  (inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &size);
  (inter ? MPI_Comm_remote_group : MPI_Comm_group)(comm, &peers);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  CHECK(size == count && size <= 16);
  MPI_Allgather(&me, 1, MPI_INT, all, 1, MPI_INT, comm);
  for (int i = 0; i < size; i++) MPI_Isend(&me, 1, MPI_INT, i, 0, comm, &sends[i]);
  for (int i = 0; i < size; i++) {
    int translated, received;
    MPI_Group_translate_ranks(peers, 1, &i, world, &translated);
    MPI_Recv(&received, 1, MPI_INT, i, 0, comm, MPI_STATUS_IGNORE);
    CHECK(translated == first + i * stride && received == translated && all[i] == translated);
  }
  for (int i = 0; i < size; i++) MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
  MPI_Group_free(&peers), MPI_Group_free(&world);
  MPI_Comm_free(&comm);
  CHECK(comm == MPI_COMM_NULL);
}

/* Every `stride`-th rank of MPI_COMM_WORLD from `first`. */
static inline MPI_Group every(int first, int stride) {
  MPI_Group world, picked;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_range_incl(world, 1, (int[][3]){{first, stride > 0 ? size_of(MPI_COMM_WORLD) - 1 : 0, stride}}, &picked);
  MPI_Group_free(&world);
  return picked;
}
