/* Ranks must share memory just if they have the same host name. Rank 0 says how many nodes there are. */
#include "check.h"
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  char host[64];
  int first_on_node;
} Place;

int main(void) {
  int rank, size, nodes = 0;
  MPI_Comm node;
  Place own = {0};
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  gethostname(own.host, sizeof own.host - 1);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Allreduce(&rank, &own.first_on_node, 1, MPI_INT, MPI_MIN, node);
  MPI_Comm_free(&node);
  Place all[size];
  MPI_Allgather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, MPI_COMM_WORLD);
  for (int other = 0; other < size; other++) {
    CHECK((strcmp(all[other].host, own.host) == 0) == (all[other].first_on_node == own.first_on_node));
    nodes += all[other].first_on_node == other;
  }
  if (rank == 0) printf("%d ranks on %d nodes\n", size, nodes);
  return MPI_Finalize();
}
