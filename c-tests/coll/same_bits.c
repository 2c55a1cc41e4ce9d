/* ranks: 3 7; only: volley */
/* A floating-point sum has the same bits whatever the call, its form, the root and the count. */
#include "forms.h"

enum { TOTAL = 140000 };
static double mine[TOTAL], whole[TOTAL], other[TOTAL];

static void expect(int first, int count) {
  CHECK(!memcmp(other, whole + first, count * sizeof(double)));
  memset(other, 0, count * sizeof(double));
}

int main(void) {
  MPI_Comm fresh;
  start();
  const int each = TOTAL / (size < 7 ? 7 : size), counts[] = {1, 5, 300, each / 7, each};
  srand(rank + 1);
  for (int i = 0; i < size * each; i++) mine[i] = ((double)rand() / RAND_MAX - 0.5) * (1 << rand() % 30);
  MPI_Allreduce(mine, whole, size * each, MPI_DOUBLE, MPI_SUM, WORLD);
  /* A new communicator starts with messages, and moves to shared memory after some calls. */
  MPI_Comm_dup(WORLD, &fresh);
  for (int round = 0; round < FORMS * LENGTH(counts); round++) {
    int count = counts[round % LENGTH(counts)], root = round % size;
    form = round % FORMS;
    CALL(Allreduce, allreduce, mine + round, other, count, MPI_DOUBLE, MPI_SUM, fresh);
    expect(round, count);
    CALL(Reduce, reduce, mine, other, count * size, MPI_DOUBLE, MPI_SUM, root, fresh);
    expect(0, rank == root ? count * size : 0);
    CALL(Reduce_scatter_block, reduce_scatter_block, mine, other, count, MPI_DOUBLE, MPI_SUM, fresh);
    expect(rank * count, count);
    MPI_Reduce(mine, other, count, MPI_DOUBLE, MPI_SUM, root, WORLD);
    expect(0, rank == root ? count : 0);
  }
  MPI_Scan(mine, whole, each, MPI_DOUBLE, MPI_SUM, WORLD);
  MPI_Scan(mine, other, 100, MPI_DOUBLE, MPI_SUM, WORLD);
  expect(0, 100);
  MPI_Comm_free(&fresh);
  return MPI_Finalize();
}
