/* ranks: 2 3; env: VOLLEY_SINGLE_COPY=auto; env: VOLLEY_SINGLE_COPY=always; env: VOLLEY_SINGLE_COPY=never */
/* Messages and windows in memory from MPI_Alloc_mem, which peers may map, beside ordinary memory and across a fork. */
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

enum { SKEW = 3 };

static unsigned char *obtain(int allocated, int len) {
  unsigned char *block = allocated ? NULL : malloc(len + SKEW);
  if (allocated) MPI_Alloc_mem(len + SKEW, MPI_INFO_NULL, &block);
  return block + SKEW;
}

static void release(int allocated, unsigned char *block) {
  if (allocated) MPI_Free_mem(block - SKEW);
  else free(block - SKEW);
}

static void set_pattern(unsigned char *block, int len, int seed) {
  unsigned char *pattern = patterned(len, seed);
  memcpy(block, pattern, len);
  free(pattern);
}

/* Bit 0 of `kinds` is for the source and bit 1 for the target. With bit 2, only the even ranks have such memory. */
static void pass_on(int kinds, int len) {
  int next = (rank + 1) % size, previous = (rank + size - 1) % size, mine = kinds & 4 && rank % 2 ? 0 : kinds;
  unsigned char *out = obtain(mine & 1, len), *in = obtain(mine & 2, len);
  MPI_Win win;
  for (int round = 0; round < 12; round += len > 1 << 20 ? 6 : 1) {
    set_pattern(out, len, rank + round);
    MPI_Sendrecv(out, len, MPI_BYTE, next, 0, in, len, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(has_pattern(in, len, previous + round));
  }
  MPI_Win_create(in, len, 1, MPI_INFO_NULL, WORLD, &win);
  set_pattern(out, len, rank + 50);
  MPI_Win_fence(0, win);
  MPI_Put(out, len, MPI_BYTE, next, 0, len, MPI_BYTE, win);
  MPI_Win_fence(0, win);
  CHECK(has_pattern(in, len, previous + 50));
  MPI_Win_fence(0, win);
  MPI_Accumulate(out, len, MPI_BYTE, next, 0, len, MPI_BYTE, MPI_BXOR, win);
  MPI_Win_fence(0, win);
  for (int i = 0; i < len; i++) CHECK_EQ(in[i], 0);
  MPI_Win_free(&win);
  release(mine & 1, out), release(mine & 2, in);
}

/* The child sees the memory as it was at the fork, and nothing that it does reaches its parent. */
static void fork_with(int len) {
  int status, go[2];
  unsigned char *block = obtain(1, 2 * len);
  set_pattern(block + len, len, 1);
  CHECK_EQ(pipe(go), 0);
  if (fork() == 0) {
    int is_right = read(go[0], &status, 1) == 1 && has_pattern(block + len, len, 1);
    memset(block, 0, 2 * len);
    release(1, block);
    _exit(!is_right);
  }
  set_pattern(block + len, len, 2);
  CHECK(write(go[1], "", 1) == 1 && wait(&status) > 0 && status == 0 && has_pattern(block + len, len, 2));
  release(1, block);
}

int main(void) {
  static const int lengths[] = {1, 5000, 70000, 900000, 5000000};
  start(MPI_THREAD_SINGLE);
  for (int i = 0; i < 5; i++) {
    for (int kinds = 1; kinds < 8; kinds += kinds == 3 ? 4 : 1) pass_on(kinds, lengths[i]);
    fork_with(lengths[i]);
  }
  return MPI_Finalize();
}
