/* ranks: 2; only: volley */
/* Within a node, one test finds a message that was sent before a barrier, also the first on a new communicator. */
#include "../check.h"

int main(void) {
  MPI_Comm node, copy;
  MPI_Request request;
  int provided, rank, size, flag;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &rank), MPI_Comm_size(node, &size);
  for (int round = 0; round < 40; round++) {
    MPI_Comm_dup(node, &copy);
    MPI_Irecv(NULL, 0, MPI_INT, (rank + 1) % size, 0, copy, &request);
    MPI_Send(NULL, 0, MPI_INT, (rank + 1) % size, 0, copy);
    MPI_Barrier(node);
    MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    CHECK(flag);
    MPI_Comm_free(&copy);
  }
  MPI_Comm_free(&node);
  return MPI_Finalize();
}
