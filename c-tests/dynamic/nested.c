/* ranks: 1 2 */
/* A communicator grows by a process at a time. Its newest member is the root of each spawn. */
#include "dynamic.h"

enum { GENERATIONS = 3 };

int main(int argc, char **argv) {
  MPI_Comm made[2 * GENERATIONS], all = WORLD;
  int count = 0, generation = argc > 1 ? atoi(argv[1]) : 0;
  start_as(argv[0], MPI_THREAD_SINGLE);
  if (is_child()) {
    MPI_Intercomm_merge(parent, 1, &all);
    made[count++] = all;
    CHECK_EQ(rank_in(all), size_of(all) - 1);
  }
  while (generation++ < GENERATIONS) {
    char *arguments[] = {(char[]){'0' + generation, 0}, NULL};
    MPI_Comm *inter = &made[count++];
    MPI_Comm_spawn(self, arguments, 1, NONE, size_of(all) - 1, all, inter, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(*inter, 0, &all);
    made[count++] = all;
  }
  int n = size_of(all), me = rank_in(all), out[n], in[n];
  if (!is_child()) CHECK(n == size + GENERATIONS && me == rank);
  for (int other = 0; other < n; other++) out[other] = 100 * me + other;
  MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, all);
  for (int other = 0; other < n; other++) CHECK_EQ(in[other], 100 * other + me);
  while (count > 0) part(&made[--count]);
  return finish();
}
