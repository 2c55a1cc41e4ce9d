/* ranks: 2 */
/* The space of a buffered message that has been received is free again, whatever flushes are pending. */
#include "../check.h"

#define WORLD MPI_COMM_WORLD
enum { LEN = 200000, ROUNDS = 5 };
static char message[LEN], space[2 * (LEN + MPI_BSEND_OVERHEAD)];

int main(void) {
  int rank, size;
  void *detached;
  MPI_Request flushes[ROUNDS];
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Buffer_attach(space, sizeof space);
  if (rank == 0) MPI_Bsend(message, LEN, MPI_CHAR, 1, 0, WORLD);
  for (int round = 0; round < ROUNDS; round++) {
    message[LEN - 1] = round + 1;
    if (rank == 0) MPI_Bsend(message, LEN, MPI_CHAR, 1, 0, WORLD);
    MPI_Buffer_iflush(&flushes[round]);
    MPI_Barrier(WORLD);
    if (rank == 1) {
      MPI_Recv(message, LEN, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
      CHECK_EQ(message[LEN - 1], round);
    }
    MPI_Barrier(WORLD);
  }
  if (rank == 1) MPI_Recv(message, LEN, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Waitall(ROUNDS, flushes, MPI_STATUSES_IGNORE);
  MPI_Buffer_detach(&detached, &size);
  return MPI_Finalize();
}
