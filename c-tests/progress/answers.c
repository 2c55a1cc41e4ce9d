/* ranks: 2; env: LEVEL=single; env: LEVEL=multiple; only: volley */
/* A rank that is outside MPI still gives the answers that it owes, though it has no request that is unfinished. */
#include "progress.h"

enum { LAST = 1, ROUNDS = 5 };

/* The owner's queue to the other rank is full, or nearly, when it receives that rank's synchronous send. */
static void acknowledge(int queued, int words) {
  MPI_Request request;
  long *data = blank(words);
  begin_step();
  if (rank == owner) {
    tell("started");
    for (int m = 0; m < queued; m++) MPI_Send(&m, 1, MPI_INT, !rank, 0, WORLD);
    MPI_Recv(data, words, MPI_LONG, !rank, LAST, WORLD, MPI_STATUS_IGNORE);
    hear("finished", "the send did not end, though it had been received");
  } else {
    usleep(3000);
    MPI_Issend(data, words, MPI_LONG, owner, LAST, WORLD, &request);
    usleep(400);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    tell("finished");
    for (int m = 0, got; m < queued; m++) {
      MPI_Recv(&got, 1, MPI_INT, owner, 0, WORLD, MPI_STATUS_IGNORE);
      EXPECT(got == m);
    }
  }
  free(data);
}

/* The owner's last operation finishes in the background between two accesses to its window. */
static void serve(void) {
  long counter = 0, one = 1, before;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Win win;
  MPI_Win_create(&counter, sizeof counter, 1, MPI_INFO_NULL, WORLD, &win);
  MPI_Win_lock_all(0, win);
  for (int round = 0; round < ROUNDS; round++) {
    begin_step();
    if (rank == owner) MPI_Irecv(NULL, 0, MPI_INT, !rank, 0, WORLD, &request);
    for (int access = 0; rank != owner && access < 2; access++) {
      usleep(50000);
      MPI_Fetch_and_op(&one, &before, MPI_LONG, owner, 0, MPI_SUM, win);
      if (access == 0) MPI_Send(NULL, 0, MPI_INT, owner, 0, WORLD);
      MPI_Win_flush(owner, win);
      EXPECT(before == 2 * round + access);
    }
    end_step(1, &request);
  }
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
}

int main(void) {
  start_job();
  order = OWNER_FIRST;
  /* A queue has 256 slots, of which earlier frames may still hold up to 64. */
  for (int queued = 190; queued <= 256; queued++)
    if (picked("acknowledge/%d", queued)) acknowledge(queued, queued % 2 ? 1 : 20000);
  if (picked("serve")) serve();
  return end_job();
}
