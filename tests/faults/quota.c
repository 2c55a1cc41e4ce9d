/* Prints whether rank 1 mostly sleeps through waits that are short enough to spin through on a core of its own. */
#include <sys/resource.h>
#include <unistd.h>

#include "p2p/common.h"

enum { WAITS = 200, SHORT_US = 100 };

int main(void) {
  struct rusage before, after;
  start(MPI_THREAD_SINGLE);
  getrusage(RUSAGE_SELF, &before);
  for (int wait = 0; wait < WAITS; wait++) {
    if (rank == 0) usleep(SHORT_US);
    MPI_Sendrecv(NULL, 0, MPI_INT, 1 - rank, 0, NULL, 0, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
  }
  getrusage(RUSAGE_SELF, &after);
  if (rank == 1) puts(after.ru_nvcsw - before.ru_nvcsw > WAITS / 4 ? "waits sleep" : "waits spin");
  return MPI_Finalize();
}
