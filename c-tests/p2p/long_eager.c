/* ranks: 2 */
/* Messages that a waiting receiver may help to copy arrive whole, although the sender overwrites its buffer at once. */
#include "../check.h"

enum { LONGEST = 64 << 10, ROUNDS = 1200 };
static unsigned char sent[LONGEST], received[LONGEST + 1], expected[LONGEST + 1];

int main(void) {
  const int lengths[] = {2049, 16 << 10, 40001, LONGEST};
  int rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int which = 0; which < 4; which++) {
    int length = lengths[which];
    for (int round = 0; round < ROUNDS; round++) {
      for (int i = 0; i < length; i += 61) sent[i] = expected[i] = round + i;
      sent[length - 1] = expected[length - 1] = round;
      MPI_Barrier(MPI_COMM_WORLD);
      if (round % 2 == rank) {
        MPI_Send(sent, length, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
        for (int i = 0; i < length; i += 61) sent[i]++;
      } else {
        MPI_Recv(received, LONGEST + 1, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(memcmp(received, expected, length + 1) == 0);
      }
    }
  }
  return MPI_Finalize();
}
