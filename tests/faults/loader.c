/* loader LIBRARY: uses MPI as an interpreter's module does, from a thread's private dlopen that is later closed. */
#include <dlfcn.h>
#include <pthread.h>

#include "check.h"

#define CALL(function, ...) CHECK_EQ(((__typeof__(function) *)dlsym(library, #function))(__VA_ARGS__), MPI_SUCCESS)

static void *use(void *path) {
  int one = 1, sum, provided;
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) FAIL("%s", dlerror());
  CALL(MPI_Init_thread, NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  CALL(MPI_Allreduce, &one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CALL(MPI_Finalize);
  CHECK_EQ(dlclose(library), 0);
  printf("the sum is %d\n", sum);
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t thread;
  CHECK(argc == 2 && pthread_create(&thread, NULL, use, argv[1]) == 0);
  return pthread_join(thread, NULL);
}
