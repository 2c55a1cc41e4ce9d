/* Makes calls of each kind from known functions. A comment marks the line whose address the test looks up. */
#include <mpi.h>
#include <stdlib.h>

/* Long enough for the calls to have found their fast paths, were those tried. */
enum { ROUNDS = 100 };

static void require(int holds) {
  if (!holds) abort();
}

void exchange(int rank) {
  long mine = rank, theirs = -1, sum;
  MPI_Request request;
  MPI_Status status;
  MPI_Isend(&mine, 1, MPI_LONG, 1 - rank, 7, MPI_COMM_WORLD, &request);
  MPI_Recv(&theirs, 1, MPI_LONG, 1 - rank, 7, MPI_COMM_WORLD, &status); /* marked MPI_Recv */
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  require(theirs == 1 - rank && status.MPI_TAG == 7);
  /* Twelve arguments: some are on the stack. */
  MPI_Sendrecv(&mine, 1, MPI_LONG, 1 - rank, 8, &sum, 1, MPI_LONG, 1 - rank, 8, MPI_COMM_WORLD, &status);
  require(sum == theirs && status.MPI_TAG == 8);
  MPI_Allreduce(&mine, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  require(sum == 1);
}

void put(int rank, MPI_Win window) {
  MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window);
  require(MPI_Win_flush(1 - rank, window) == MPI_SUCCESS);
}

int handler_calls;

void handler(MPI_Comm *comm, int *code, ...) {
  int class;
  MPI_Error_class(*code, &class);
  handler_calls += class == MPI_ERR_COUNT && *comm == MPI_COMM_WORLD;
}

void fail(void) {
  MPI_Errhandler errhandler;
  MPI_Comm_create_errhandler(handler, &errhandler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, errhandler);
  require(MPI_Send(NULL, -3, MPI_INT, 0, 0, MPI_COMM_WORLD) != MPI_SUCCESS && handler_calls == 1);
}

int main(void) {
  int rank, *memory;
  MPI_Win window;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
  MPI_Win_lock_all(0, window);
  for (int round = 0; round < ROUNDS; round++) {
    exchange(rank);
    put(rank, window);
  }
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  fail();
  MPI_Finalize();
}
