/* Two threads of an MPI program write one variable at the same time. */
#include <mpi.h>
#include <pthread.h>

static volatile int shared;

static void *set(void *unused) {
  shared = 1;
  return unused;
}

int main(void) {
  pthread_t thread;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
  pthread_create(&thread, NULL, set, NULL);
  set(NULL);
  pthread_join(thread, NULL);
  return MPI_Finalize();
}
