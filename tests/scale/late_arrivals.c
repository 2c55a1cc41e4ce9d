/* Ranks that reach a barrier one after another each sleep a few times, not once for every later arrival. */
#include <sys/resource.h>
#include <unistd.h>

#include "check.h"

static long sleeps(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nvcsw;
}

int main(void) {
  int rank, size;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Barrier(MPI_COMM_WORLD);
  long mine = -sleeps(), all;
  usleep(rank * 4000);
  MPI_Barrier(MPI_COMM_WORLD);
  mine += sleeps();
  MPI_Allreduce(&mine, &all, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  if (all > 20 * size) FAIL("each rank slept %ld times", all / size);
  return MPI_Finalize();
}
