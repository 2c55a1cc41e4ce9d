/* ranks: 2 */
/* 100,000 communicators live at once, each with its own context, in under 1 KiB each. */
#include <malloc.h>

#include "members.h"

enum { COUNT = 100000, STEP = 997 };

static MPI_Comm all[COUNT];

int main(void) {
  MPI_Init(NULL, NULL);
  size_t before = mallinfo2().uordblks;
  for (int i = 0; i < COUNT; i++) MPI_Comm_dup(MPI_COMM_WORLD, &all[i]);
  CHECK(mallinfo2().uordblks < before + COUNT * 1024);
  if (rank_in(MPI_COMM_WORLD) == 0)
    for (int i = 0; i < COUNT; i += STEP) MPI_Send(&i, 1, MPI_INT, 1, 0, all[i]);
  else
    for (int i = (COUNT - 1) / STEP * STEP, got; i >= 0; i -= STEP) {
      MPI_Recv(&got, 1, MPI_INT, 0, 0, all[i], MPI_STATUS_IGNORE);
      CHECK(got == i);
    }
  expect_peers(all[COUNT - 1], 2, 0, 1);
  for (int i = 0; i < COUNT - 1; i++) MPI_Comm_free(&all[i]);
  return MPI_Finalize();
}
