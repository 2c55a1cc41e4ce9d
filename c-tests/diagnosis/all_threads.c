/* ranks: 2; only: volley; limit: 20; fails: (?s)(?=.*deadlock)(?=.*MPI_Barrier on MPI_COMM_WORLD)(?=.*MPI_Waitany: receive from any rank, tag 7, on MPI_COMM_WORLD, or 1 more) */
/* Every thread of every rank waits. */
#include "../p2p/common.h"

static void *wait_for_ever(void *unused) {
  MPI_Request requests[2];
  int index;
  for (int i = 0; i < 2; i++) MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 7 + i, WORLD, &requests[i]);
  MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
  return unused;
}

int main(void) {
  pthread_t threads[2];
  start(MPI_THREAD_MULTIPLE);
  for (int t = 0; t < 2; t++) pthread_create(&threads[t], NULL, wait_for_ever, NULL);
  if (rank == 0) MPI_Barrier(WORLD);
  else wait_for_ever(NULL);
  return MPI_Finalize();
}
