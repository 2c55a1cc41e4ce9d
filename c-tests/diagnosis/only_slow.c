/* ranks: 4 */
/* Correct programs that look stuck for longer than it takes to report a deadlock. */
#include <unistd.h>

#include "../p2p/common.h"

enum { LONG_US = 1700000 };

static void *send_late(void *unused) {
  usleep(LONG_US);
  MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
  return unused;
}

int main(void) {
  pthread_t thread;
  start(MPI_THREAD_MULTIPLE);
  /* A cycle that a thread outside MPI will break, and a rank that has finished meanwhile. */
  if (rank == 0) pthread_create(&thread, NULL, send_late, NULL);
  if (rank < 2) MPI_Recv(NULL, 0, MPI_INT, rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
  if (rank == 0) pthread_join(thread, NULL);

  /* A cycle with a wildcard in it, which a computing rank will break. */
  MPI_Status status;
  if (rank == 2) usleep(2 * LONG_US), MPI_Send(NULL, 0, MPI_INT, 1, 1, WORLD);
  if (rank < 2) MPI_Recv(NULL, 0, MPI_INT, rank ? MPI_ANY_SOURCE : 1, 1, WORLD, &status);
  if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 0, 1, WORLD);
  CHECK(rank > 1 || status.MPI_SOURCE == rank + 1);
  return MPI_Finalize();
}
