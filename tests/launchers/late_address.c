/* Rank 0 sends to rank 2, whose address the launcher keeps back while the file `withheld` is there. Until then the sends
 * must return and rank 0 must still reach rank 1. Afterwards the messages must come in order. */
#include "check.h"
#include <stdio.h>
#include <unistd.h>

enum { MESSAGES = 300, LONGEST = 30000 };
static int data[MESSAGES + LONGEST];

static int length(int message) { return message % 3 ? 1 : LONGEST; }

static void exchange(int rank) {
  int other = -1;
  MPI_Sendrecv(&rank, 1, MPI_INT, !rank, 0, &other, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  CHECK(other == !rank);
}

int main(void) {
  int rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank < 2) exchange(rank);
  if (rank == 0) {
    MPI_Request requests[MESSAGES];
    for (int i = 0; i < MESSAGES + LONGEST; i++) data[i] = i;
    for (int i = 0; i < MESSAGES; i++) MPI_Isend(&data[i], length(i), MPI_INT, 2, 0, MPI_COMM_WORLD, &requests[i]);
    exchange(rank);
    exchange(rank);
    CHECK(unlink("withheld") == 0);
    for (int i = 0; i < MESSAGES; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  } else if (rank == 1) {
    exchange(rank);
    exchange(rank);
  } else if (rank == 2) {
    for (int i = 0; i < MESSAGES; i++) {
      MPI_Recv(data, LONGEST, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      CHECK(data[0] == i && data[length(i) - 1] == i + length(i) - 1);
    }
  }
  return MPI_Finalize();
}
