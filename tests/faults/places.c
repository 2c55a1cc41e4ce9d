/* places SCENE: goes wrong at a marked line, on a thread with a small stack. */
#include <limits.h>
#include <mpi.h>
#include <pthread.h>
#include <string.h>

static int rank;

static void *go_wrong(void *scene) {
  if (!strcmp(scene, "error")) MPI_Recv(NULL, -3, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* error */
  if (!strcmp(scene, "abort")) MPI_Abort(MPI_COMM_WORLD, 7);                                         /* abort */
  if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);                /* first */
  if (rank > 0) MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);                 /* others */
  return NULL;
}

int main(int argc, char **argv) {
  int provided;
  pthread_t thread;
  pthread_attr_t attributes;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN > 65536 ? PTHREAD_STACK_MIN : 65536);
  pthread_create(&thread, &attributes, go_wrong, argv[1]);
  pthread_join(thread, NULL);
  return MPI_Finalize();
}
