/* ranks: 2; only: volley */
/* Under a limit on the size of files, MPI_Alloc_mem leaves enough shared memory for the library's queues. */
#include <sys/resource.h>

#include "check.h"

enum { BLOCK = 16 << 20 };

int main(void) {
  CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){10 * BLOCK, 10 * BLOCK}) == 0);
  MPI_Init(NULL, NULL);
  for (int round = 0; round < 20; round++) {
    char *block;
    MPI_Alloc_mem(BLOCK, MPI_INFO_NULL, &block);
    block[BLOCK - 1] = 1;
    MPI_Free_mem(block);
  }
  int ranks = 1;
  MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CHECK(ranks == 2);
  return MPI_Finalize();
}
