/* ranks: 1 3; only: volley */
/* A thread with a stack of 64 KiB initializes MPI, uses each part of it, and finalizes it.
 * An unoptimized build of the library needs more. */
#include <pthread.h>
#include <unistd.h>

#include "tour.h"

static void *run(void *unused) {
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
  tour();
  MPI_Finalize();
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_attr_t attributes;
  long least = sysconf(_SC_THREAD_STACK_MIN);
  pthread_attr_init(&attributes);
  CHECK_EQ(pthread_attr_setstacksize(&attributes, least > 65536 ? least : 65536), 0);
  CHECK_EQ(pthread_create(&thread, &attributes, run, NULL), 0);
  return pthread_join(thread, NULL);
}
