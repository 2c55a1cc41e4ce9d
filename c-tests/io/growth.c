/* ranks: 2; only: volley */
/* Ten times as many outstanding collective writes cost about ten times the CPU time. */
#include "../growth.h"

#include "file.h"

static MPI_Request requests[MANY];
static int values[MANY], written[2 * MANY];

/* The ranks' ints alternate in the file, and each holds its position. */
static void write_ints(int n, int at_offsets) {
  MPI_File file = temporary(MPI_INFO_NULL);
  view(file, rank * sizeof(int), MPI_INT, periodic(1, size, MPI_INT));
  EACH {
    values[i] = i * size + rank;
    if (at_offsets) MPI_File_iwrite_at_all(file, i, &values[i], 1, MPI_INT, &requests[i]);
    else MPI_File_iwrite_all(file, &values[i], 1, MPI_INT, &requests[i]);
  }
  MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
  CHECK_EQ(peek(written, sizeof written), n * size * sizeof(int));
  for (int i = 0; i < n * size; i++) CHECK_EQ(written[i], i);
  discard(file);
}

static void writes_at_offsets(int n) { write_ints(n, 1); }

static void writes_at_the_pointer(int n) { write_ints(n, 0); }

int main(void) {
  start();
  CHECK_GROWTH(writes_at_offsets);
  CHECK_GROWTH(writes_at_the_pointer);
  return MPI_Finalize();
}
