/* ranks: 2; env: VOLLEY_TRANSPORT=tcp; only: volley */
/* Sends that are started together all arrive while their thread stays outside MPI, also when another thread sleeps in it. */
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "../p2p/common.h"

enum { MOST = 4 };
static sem_t answered;

static void *await_answer(void *unused) {
  MPI_Request request;
  MPI_Irecv(NULL, 0, MPI_INT, 1, MOST, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  sem_post(&answered);
  return unused;
}

int main(void) {
  static const int tags[MOST] = {0, 1, 2, 3};
  start(MPI_THREAD_MULTIPLE);
  sem_init(&answered, 0, 0);
  MPI_Barrier(WORLD);
  for (int count = MOST; count > 0; count--) {
    if (rank == 0) {
      pthread_t thread;
      MPI_Request requests[MOST];
      pthread_create(&thread, NULL, await_answer, NULL);
      usleep(100000);
      for (int i = 0; i < count; i++) MPI_Isend(&tags[i], 1, MPI_INT, 1, i, WORLD, &requests[i]);
      sem_wait(&answered);
      pthread_join(thread, NULL);
      for (int i = 0; i < count; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
      continue;
    }
    for (int i = 0, value; i < count; i++) {
      MPI_Recv(&value, 1, MPI_INT, 0, i, WORLD, MPI_STATUS_IGNORE);
      CHECK_EQ(value, i);
    }
    MPI_Send(NULL, 0, MPI_INT, 0, MOST, WORLD);
  }
  return MPI_Finalize();
}
