/* Mistakes in partitioned communication. */
#include "scene.h"

static int data[16];

SCENE(partitions_as_float, 2, error, "signature", "sends 8 MPI_INT.*has room for 8 MPI_FLOAT") {
  MPI_Request requests[2];
  if (rank) {
    MPI_Psend_init(data, 1, 8, MPI_FLOAT, 0, 0, WORLD, MPI_INFO_NULL, requests);
    MPI_Psend_init(data + 8, 4, 2, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, requests + 1); /* HERE */
  } else {
    MPI_Precv_init(data, 1, 8, MPI_FLOAT, 1, 0, WORLD, MPI_INFO_NULL, requests);
    MPI_Precv_init(data + 8, 2, 4, wrong ? MPI_FLOAT : MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, requests + 1); /* HERE */
  }
  MPI_Startall(2, requests);
  if (rank) MPI_Pready(0, requests[0]), MPI_Pready_range(0, 3, requests[1]);
  for (int i = 0; i < 2; i++) MPI_Wait(requests + i, NO_STATUS), MPI_Request_free(requests + i);
}
