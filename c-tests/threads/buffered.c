/* ranks: 2 */
/* Threads fill the attached buffer. Once all their messages have been received, they can fill it again at once. */
#include <pthread.h>

#include "../check.h"

enum { THREADS = 4, MESSAGES = 4, LEN = 1 << 20, ROUNDS = 20 };
static char space[THREADS * MESSAGES * (LEN + MPI_BSEND_OVERHEAD)], data[THREADS][LEN];
static int rank;
static pthread_barrier_t together;

static void *work(void *argument) {
  int thread = *(int *)argument;
  for (int round = 0; round < ROUNDS; round++) {
    for (int i = 0; i < MESSAGES; i++) {
      data[thread][LEN - 1] = rank == 0 ? round + i : -1;
      if (rank == 0) MPI_Bsend(data[thread], LEN, MPI_CHAR, 1, thread, MPI_COMM_WORLD);
      else MPI_Recv(data[thread], LEN, MPI_CHAR, 0, thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      CHECK_EQ(data[thread][LEN - 1], round + i);
    }
    pthread_barrier_wait(&together);
    if (thread == 0) MPI_Barrier(MPI_COMM_WORLD);
    pthread_barrier_wait(&together);
  }
  return NULL;
}

int main(void) {
  int provided, size, numbers[THREADS];
  void *detached;
  pthread_t threads[THREADS];
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Buffer_attach(space, sizeof space);
  pthread_barrier_init(&together, NULL, THREADS);
  for (int i = 0; i < THREADS; i++) numbers[i] = i, pthread_create(&threads[i], NULL, work, &numbers[i]);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  MPI_Buffer_detach(&detached, &size);
  return MPI_Finalize();
}
