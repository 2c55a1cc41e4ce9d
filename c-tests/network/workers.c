/* ranks: 3; env: VOLLEY_TRANSPORT=tcp; env: VOLLEY_TRANSPORT=ucx VOLLEY_UCX_WORKERS=3; only: volley */
/* Communicators and spread tags stay on the workers that reach other nodes, also where only some ranks have threads. */
#include "check.h"

static void pass_around(MPI_Comm comm) {
  int rank, size, got;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  for (int tag = 0; tag < 20; tag++) {
    int previous = (rank + size - 1) % size;
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, tag, &got, 1, MPI_INT, previous, tag, comm, MPI_STATUS_IGNORE);
    CHECK_EQ(got, previous);
  }
}

int main(void) {
  /* Rank 0 sets the number of workers. It has threads in one run, and all but it have in the other. */
  const char *launched_as = getenv("PMI_RANK");
  int is_first = launched_as && atoi(launched_as) == 0, provided, rank;
  MPI_Init_thread(NULL, NULL, is_first == !!getenv("VOLLEY_UCX_WORKERS") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
  for (int round = 0; round < 12; round++) {
    MPI_Comm rotated, spread;
    MPI_Comm_split(MPI_COMM_WORLD, 0, (rank + round) % 3, &rotated);
    MPI_Comm_dup_with_info(rotated, info, &spread);
    pass_around(rotated), pass_around(spread);
    MPI_Comm_free(&rotated), MPI_Comm_free(&spread);
  }
  MPI_Info_free(&info);
  return MPI_Finalize();
}
