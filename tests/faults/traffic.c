/* traffic ROUNDS [FAULT]: checked messages, collectives and windows. The file `running` appears after the first round,
 * just before rank 1 commits the FAULT: abort, kill or exit. */
#include <signal.h>

#include "p2p/common.h"

enum { LARGE = 300000 };

static void exchange(int round) {
  static unsigned char in[LARGE];
  int next = (rank + 1) % size, previous = (rank + size - 1) % size, sum;
  unsigned char *out = patterned(LARGE, rank + round), *memory;
  MPI_Sendrecv(out, LARGE, MPI_BYTE, next, 0, in, LARGE, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
  CHECK(has_pattern(in, LARGE, previous + round));

  MPI_Win win;
  MPI_Win_allocate(LARGE, 1, MPI_INFO_NULL, WORLD, &memory, &win);
  MPI_Win_fence(0, win);
  MPI_Put(out, LARGE, MPI_BYTE, next, 0, LARGE, MPI_BYTE, win);
  MPI_Win_fence(0, win);
  CHECK(has_pattern(memory, LARGE, previous + round));
  MPI_Win_free(&win);
  free(out);

  MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, WORLD);
  CHECK_EQ(sum, round * size);
}

int main(int argc, char **argv) {
  start(MPI_THREAD_SINGLE);
  for (int round = 0; round < atoi(argv[1]); round++) {
    exchange(round);
    if (round > 0 || rank != 1) continue;
    fclose(fopen("running", "w"));
    if (argc < 3) continue;
    if (!strcmp(argv[2], "abort")) MPI_Abort(WORLD, 7);
    if (!strcmp(argv[2], "kill")) raise(SIGKILL);
    exit(0);
  }
  if (rank == 0) printf("%d ranks are done\n", size);
  return MPI_Finalize();
}
