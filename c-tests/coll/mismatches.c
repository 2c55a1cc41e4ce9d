/* ranks: 2; only: volley */
/* Ranks that disagree get an error that names both sides, by messages and in shared memory alike. */
#include "errors.h"
#include "forms.h"

static int a[4], b[4];

/* Where neither rank receives what the other sends, only shared memory can tell them. */
static int share_a_node(void) {
  int neighbours;
  MPI_Comm node;
  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_size(node, &neighbours);
  MPI_Comm_free(&node);
  return neighbours == 2;
}

static int wait_for(int code, MPI_Request *request) { return code ? code : MPI_Wait(request, MPI_STATUS_IGNORE); }

static void disagree(MPI_Comm comm, int on_one_node) {
  MPI_Request request;
  int class = rank == 0 ? MPI_ERR_TRUNCATE : MPI_ERR_NOT_SAME;
  CHECK_SAYS(rank == 0 ? MPI_Barrier(comm) : MPI_Allreduce(a, b, 1, MPI_INT, MPI_SUM, comm),
             MPI_ERR_NOT_SAME, "MPI_Barrier", "MPI_Allreduce");
  CHECK_SAYS(MPI_Allreduce(a, b, 1 + rank, MPI_INT, MPI_SUM, comm), class, "with 4 bytes", "with 8 bytes");
  CHECK_SAYS(MPI_Allreduce(a, b, 1, MPI_INT, rank ? MPI_MAX : MPI_SUM, comm), MPI_ERR_NOT_SAME, "MPI_MAX", "MPI_SUM");
  if (on_one_node)
    CHECK_SAYS(rank == 0 ? MPI_Barrier(comm) : wait_for(MPI_Ibarrier(comm, &request), &request),
               MPI_ERR_NOT_SAME, "MPI_Barrier", "MPI_Ibarrier");
  if (rank == 0)
    CHECK_SAYS(MPI_Gatherv(a, 1, MPI_INT, b, (int[]){1, 1}, (int[]){0, 1}, MPI_INT, 0, comm),
               class, "sent 8 bytes", "expected 4");
  else MPI_Gatherv(a, 2, MPI_INT, NULL, NULL, NULL, MPI_INT, 0, comm);

  a[0] = 21;
  CHECK_EQ(MPI_Allreduce(a, b, 1, MPI_INT, MPI_SUM, comm), MPI_SUCCESS);
  CHECK_EQ(b[0], 42);
}

int main(void) {
  MPI_Comm fresh;
  start();
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_dup(WORLD, &fresh);
  int on_one_node = share_a_node();
  disagree(fresh, on_one_node), disagree(WORLD, on_one_node);
  if (on_one_node) CHECK_SAYS(MPI_Bcast(a, 1, MPI_INT, !rank, WORLD), MPI_ERR_NOT_SAME, "root 0", "root 1");
  MPI_Comm_free(&fresh);
  return MPI_Finalize();
}
