/* ranks: 2 3; only: volley */
/* Threads run collectives on their own communicators, with an operator that itself calls MPI. */
#include <pthread.h>

#include "forms.h"

enum { THREADS = 4, ROUNDS = 150 };
static MPI_Op op;

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
  int found;
  MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
  MPI_Reduce_local(in, inout, *count, *type, MPI_SUM);
}

static void *work(void *argument) {
  MPI_Comm comm = *(MPI_Comm *)argument;
  for (int round = 0; round < ROUNDS; round++) {
    int first = round, second = rank;
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, &first, 1, MPI_INT, op, comm, &request);
    MPI_Allreduce(MPI_IN_PLACE, &second, 1, MPI_INT, MPI_MAX, comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(first == round * size && second == size - 1);
  }
  return NULL;
}

int main(void) {
  int provided;
  MPI_Comm comms[THREADS];
  pthread_t threads[THREADS];
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &size);
  MPI_Op_create(add, 1, &op);
  for (int t = 0; t < THREADS; t++) MPI_Comm_dup(WORLD, &comms[t]), pthread_create(&threads[t], NULL, work, &comms[t]);
  for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL), MPI_Comm_free(&comms[t]);
  MPI_Op_free(&op);
  return MPI_Finalize();
}
