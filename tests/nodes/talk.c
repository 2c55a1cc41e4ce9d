/* All ranks exchange a text, short and long, and check it. With an argument, they first wait for the file `begin`, and go on
 * until the file `end` is there. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char TEXT[] = "a private matter";
enum { LONG = 10000, LENGTH = sizeof TEXT };

int main(int argc, char **argv) {
  int size, rank, is_over = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  char(*out)[LENGTH] = calloc(size * LONG, LENGTH), (*in)[LENGTH] = calloc(size * LONG, LENGTH);
  for (int i = 0; i < size * LONG; i++) memcpy(out[i], TEXT, LENGTH);
  if (argc > 1 && rank == 0) fclose(fopen("running", "w"));
  while (argc > 1 && access("begin", F_OK) != 0) usleep(10000);
  while (!is_over) {
    for (int texts = 1; texts <= LONG; texts *= 100) {
      memset(in, 0, size * texts * LENGTH);
      MPI_Alltoall(out, texts * LENGTH, MPI_CHAR, in, texts * LENGTH, MPI_CHAR, MPI_COMM_WORLD);
      if (memcmp(in, out, size * texts * LENGTH) != 0) MPI_Abort(MPI_COMM_WORLD, 3);
    }
    if (rank == 0) fclose(fopen("talked", "w"));
    is_over = argc == 1 || access("end", F_OK) == 0;
    MPI_Bcast(&is_over, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  if (rank == 0) printf("%d ranks have talked\n", size);
  free(out), free(in);
  return MPI_Finalize();
}
