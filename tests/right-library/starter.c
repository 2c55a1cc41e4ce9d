/* Is linked with an MPI library, but hands its place as a rank to another program. */
#include <mpi.h>
#include <unistd.h>

int main(int count, char **words) {
  int started;
  MPI_Initialized(&started);
  return started || count < 2 || execv(words[1], words + 1);
}
