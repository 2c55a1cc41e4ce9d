/* ranks: 2 3; only: volley */
/* Many nonblocking collectives at once, and persistent ones that the ranks start in different orders. */
#include "forms.h"

enum { MANY = 10000, STARTS = 50 };
static int numbers[MANY];
static MPI_Request requests[MANY];

static void many(void) {
  for (int i = 0; i < MANY; i++) {
    numbers[i] = i + rank;
    if (i % 2) MPI_Ibcast(&numbers[i], 1, MPI_INT, i % size, WORLD, &requests[i]);
    else MPI_Iallreduce(MPI_IN_PLACE, &numbers[i], 1, MPI_INT, MPI_MAX, WORLD, &requests[i]);
    if (i == MANY / 2) MPI_Barrier(WORLD);
  }
  for (int i = MANY - 1; i >= 0; i--) {
    MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    CHECK_EQ(numbers[i], i + (i % 2 ? i % size : size - 1));
  }
}

/* A barrier that one rank has yet to enter is not complete, and a wait for something else moves it on. */
static void barrier_waits(void) {
  int done;
  if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Ibarrier(WORLD, &requests[0]);
  if (rank == 1) {
    MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
}

/* The requests outlive their communicator's handle. */
static void persistent(void) {
  MPI_Comm comm;
  MPI_Comm_dup(WORLD, &comm);
  for (int i = 0; i < 3; i++)
    MPI_Allreduce_init(MPI_IN_PLACE, &numbers[i], 1, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &requests[i]);
  for (int round = 0; round < STARTS; round++) {
    for (int i = 0; i < 3; i++) numbers[i] = round * 10 + i;
    for (int i = 0; i < 3; i++) MPI_Start(&requests[(i + rank + round) % 3]);
    if (round < STARTS / 2) MPI_Barrier(comm);
    if (round == STARTS / 2) MPI_Comm_free(&comm);
    for (int i = 0; i < 3; i++) {
      MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
      CHECK_EQ(numbers[i], size * (round * 10 + i));
    }
  }
  for (int i = 0; i < 3; i++) MPI_Request_free(&requests[i]);
}

/* More busy communicators than may have shared memory of their own. */
static void many_communicators(void) {
  MPI_Comm comms[80];
  for (int c = 0; c < LENGTH(comms); c++) {
    MPI_Comm_dup(WORLD, &comms[c]);
    for (int i = 0; i < 40; i++) {
      int number = rank == 0 ? c + i : -1;
      MPI_Bcast(&number, 1, MPI_INT, 0, comms[c]);
      CHECK_EQ(number, c + i);
    }
  }
  for (int c = 0; c < LENGTH(comms); c++) MPI_Comm_free(&comms[c]);
}

int main(void) {
  start();
  many(), barrier_waits(), persistent(), many_communicators();
  return MPI_Finalize();
}
