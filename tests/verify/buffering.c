/* Programs that work only because a send is buffered, or because a collective does not synchronize. */
#define THREAD_LEVEL(scene) (strcmp(scene, "beside_a_thread") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE)
#include <pthread.h>

#include "scene.h"

static int in, out;
static MPI_Request request;

SCENE(sends_in_a_ring, 3, error, "needs-buffering", "the cycle is rank 0 -> rank 1 -> rank 2 -> rank 0") {
  for (int i = 0; i < 100; i++) {
    if (!wrong) MPI_Irecv(&in, 1, MPI_INT, (rank + 2) % 3, 0, WORLD, &request);
    MPI_Send(&out, 1, MPI_INT, (rank + 1) % 3, 0, WORLD); /* HERE */
    if (wrong) MPI_Irecv(&in, 1, MPI_INT, (rank + 2) % 3, 0, WORLD, &request);
    MPI_Wait(&request, NO_STATUS);
  }
}

SCENE(received_in_another_order, 3, error, "needs-buffering", "MPI_Recv: receive from rank 1, tag 2") {
  if (rank == 0) MPI_Send(&out, 1, MPI_INT, 1, 0, WORLD);
  if (rank == 1) {
    MPI_Isend(&out, 1, MPI_INT, 2, 1, WORLD, &request); /* HERE */
    MPI_Wait(&request, NO_STATUS);
    MPI_Ssend(&in, 1, MPI_INT, 2, 2, WORLD);
    MPI_Recv(&in, 1, MPI_INT, 0, 0, WORLD, NO_STATUS);
  }
  for (int i = 0; i < 2 && rank == 2; i++) MPI_Recv(&in, 1, MPI_INT, 1, wrong ? 2 - i : 1 + i, WORLD, NO_STATUS);
}

SCENE(broadcast_before_a_send, 2, error, "needs-buffering", "rank 0: MPI_Bcast") {
  /* The first collective synchronizes anyway. */
  MPI_Barrier(WORLD);
  if (rank == 1 && wrong) MPI_Recv(&in, 1, MPI_INT, 0, 0, WORLD, NO_STATUS);
  MPI_Bcast(&in, 1, MPI_INT, 0, WORLD); /* HERE */
  if (rank == 1 && !wrong) MPI_Recv(&in, 1, MPI_INT, 0, 0, WORLD, NO_STATUS);
  if (rank == 0) MPI_Send(&out, 1, MPI_INT, 1, 0, WORLD);
}

static void *idle(void *nothing) { return pause(), nothing; }

SCENE(beside_a_thread, 2, warning, "needs-buffering", "seems to hang") {
  pthread_create(&(pthread_t){0}, NULL, idle, NULL);
  if (!wrong) MPI_Irecv(&in, 1, MPI_INT, !rank, 0, WORLD, &request);
  MPI_Send(&out, 1, MPI_INT, !rank, 0, WORLD); /* HERE */
  if (wrong) MPI_Irecv(&in, 1, MPI_INT, !rank, 0, WORLD, &request);
  MPI_Wait(&request, NO_STATUS);
}
