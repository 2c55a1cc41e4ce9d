/* ranks: 3; only: volley */
/* Neither a receiver that always finds its message, nor a peer that takes none, holds up other communication. */
#include <unistd.h>

#include "common.h"

int main(void) {
  start(MPI_THREAD_MULTIPLE);
  MPI_Comm other;
  MPI_Request requests[64];
  int done = 0;
  MPI_Comm_dup(WORLD, &other);

  /* Rank 1 keeps rank 0 supplied until rank 0 has matched a message on another worker, or in a task. */
  MPI_Ibarrier(other, &requests[1]);
  if (rank == 0) MPI_Irecv(NULL, 0, MPI_INT, 1, 0, other, &requests[0]);
  if (rank == 1) MPI_Issend(NULL, 0, MPI_INT, 0, 0, other, &requests[0]);
  for (int sent = 0; rank == 1 && !done; sent++) {
    CHECK(sent < 1000000);
    MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
    MPI_Send(&done, 1, MPI_INT, 0, 0, WORLD);
  }
  while (rank == 0 && !done) usleep(50), MPI_Recv(&done, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Waitall(rank < 2 ? 2 : 1, requests + (rank == 2), MPI_STATUSES_IGNORE);

  /* Rank 0 fills the way to rank 1, sends to rank 2, and leaves MPI until rank 2 has that message. */
  static char data[8000];
  char path[] = "/tmp/volley-fairness-XXXXXX";
  if (rank == 0) close(mkstemp(path));
  MPI_Bcast(path, sizeof path, MPI_CHAR, 0, WORLD);
  MPI_Sendrecv(NULL, 0, MPI_INT, 2 - rank, 0, NULL, 0, MPI_INT, 2 - rank, 0, WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; rank == 0 && i < 64; i++) MPI_Isend(data, sizeof data, MPI_BYTE, i < 63 ? 1 : 2, 1, WORLD, &requests[i]);
  if (rank == 2) MPI_Recv(data, sizeof data, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE), unlink(path);
  while (access(path, F_OK) == 0) usleep(1000);
  for (int i = 0; rank == 1 && i < 63; i++) MPI_Recv(data, sizeof data, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
  if (rank == 0) MPI_Waitall(64, requests, MPI_STATUSES_IGNORE);
  MPI_Comm_free(&other);
  return MPI_Finalize();
}
