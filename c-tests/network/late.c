/* ranks: 3; env: VOLLEY_TRANSPORT=tcp VOLLEY_PEER_TIMEOUT=1; only: volley */
/* A rank that stays away for longer than the time-out is not lost. Those who wait for it, in a send or in
 * MPI_Finalize, sleep, and a buffered message still leaves from there. */
#include <time.h>
#include <unistd.h>

#include "check.h"

enum { BYTES = 1 << 20, SMALL = 2000 };
static char data[BYTES], attached[BYTES + MPI_BSEND_OVERHEAD];

int main(void) {
  int rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  /* Rank 1 is connected to rank 0 from here on, and rank 2 is not. */
  if (rank < 2) MPI_Sendrecv_replace(data, 1, MPI_CHAR, !rank, 2, !rank, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  clock_t start = clock();
  data[BYTES - 1] = rank;
  if (rank == 0) {
    sleep(2);
    MPI_Recv(NULL, 0, MPI_CHAR, 2, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int source = 1; source <= 2; source++) {
      MPI_Recv(data, BYTES, MPI_CHAR, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      CHECK_EQ(data[BYTES - 1], source);
    }
    for (int i = 0; i < SMALL; i++) MPI_Recv(data, 16384, MPI_CHAR, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else if (rank == 1) {
    /* These fill the connection, whose other end then takes nothing for a long time. */
    static MPI_Request requests[SMALL];
    for (int i = 0; i < SMALL; i++) MPI_Isend(data, 16384, MPI_CHAR, 0, 1, MPI_COMM_WORLD, &requests[i]);
    MPI_Send(data, BYTES, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    for (int i = 0; i < SMALL; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  } else {
    usleep(300000);
    MPI_Send(NULL, 0, MPI_CHAR, 0, 3, MPI_COMM_WORLD);
    CHECK(clock() - start < CLOCKS_PER_SEC / 4);
    MPI_Buffer_attach(attached, sizeof attached);
    MPI_Bsend(data, BYTES, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  CHECK(clock() - start < CLOCKS_PER_SEC);
  return 0;
}
