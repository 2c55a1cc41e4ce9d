/* Uses each part of MPI: on the main thread, or with an argument on one that ends before the process does. */
#include "process/tour.h"

#include <pthread.h>

static void *run(void *unused) {
  MPI_Init(NULL, NULL);
  tour();
  MPI_Finalize();
  return unused;
}

int main(int argc, char **argv) {
  pthread_t thread;
  if (argc == 1) return run(NULL) != NULL;
  return pthread_create(&thread, NULL, run, argv) || pthread_join(thread, NULL);
}
