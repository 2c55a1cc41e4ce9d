/* ranks: 8; only: volley */
/* A window on large blocks from MPI_Alloc_mem takes a rank a few mappings, not one for each of its peers. */
#include "windows.h"

enum { BYTES = 20 << 20 };

static int shared_mappings(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  char line[512];
  int count = 0;
  while (fgets(line, sizeof line, maps)) count += strstr(line, "memfd:volley") != NULL;
  fclose(maps);
  return count;
}

int main(void) {
  MPI_Init(NULL, NULL);
  /* This window brings about the mappings that any needs. */
  struct window w = open_window(SHARED, 1);
  long *own, theirs = -1;
  MPI_Win win;
  MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &own);
  own[BYTES / sizeof *own - 1] = w.rank;
  int before = shared_mappings();
  MPI_Win_create(own, BYTES, sizeof *own, MPI_INFO_NULL, w.comm, &win);
  CHECK(shared_mappings() - before <= 4);

  MPI_Win_fence(0, win);
  MPI_Get(&theirs, 1, MPI_LONG, w.right, BYTES / sizeof *own - 1, 1, MPI_LONG, win);
  MPI_Win_fence(0, win);
  CHECK_EQ(theirs, w.right);
  MPI_Win_free(&win);
  MPI_Free_mem(own);
  close_window(&w);
  return MPI_Finalize();
}
