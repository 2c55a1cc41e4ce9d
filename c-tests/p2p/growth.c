/* ranks: 1 2; only: volley */
/* Ten times as many outstanding requests cost about ten times the CPU time. Each rank sends to the other, or to itself. */
#include "../growth.h"

static MPI_Request requests[MANY];
static MPI_Status statuses[MANY];
static int sent[MANY], got[MANY], peer;

static void check_received(int n) {
  EACH CHECK(got[i] == i), got[i] = -1;
}

static void posted_receives(int n) {
  EACH MPI_Irecv(&got[i], 1, MPI_INT, i % 2 ? peer : MPI_ANY_SOURCE, i, WORLD, &requests[i]);
  MPI_Barrier(WORLD);
  EACH MPI_Send(&sent[n - 1 - i], 1, MPI_INT, peer, n - 1 - i, WORLD);
  MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
  check_received(n);
}

static void receive_backwards(int n) {
  MPI_Barrier(WORLD);
  EACH MPI_Recv(&got[n - 1 - i], 1, MPI_INT, peer, n - 1 - i, WORLD, MPI_STATUS_IGNORE);
  check_received(n);
}

static void unexpected_messages(int n) {
  EACH MPI_Issend(&sent[i], 1, MPI_INT, peer, i, WORLD, &requests[i]);
  receive_backwards(n);
  MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
}

static void freed_requests(int n) {
  EACH MPI_Issend(&sent[i], 1, MPI_INT, peer, i, WORLD, &requests[0]), MPI_Request_free(&requests[0]);
  receive_backwards(n);
}

static void cancel_backwards(int n) {
  int cancelled;
  EACH MPI_Cancel(&requests[n - 1 - i]);
  MPI_Waitall(n, requests, statuses);
  EACH MPI_Test_cancelled(&statuses[i], &cancelled), CHECK(cancelled);
}

static void cancelled_receives(int n) {
  EACH MPI_Irecv(&got[i], 1, MPI_INT, peer, 0, WORLD, &requests[i]);
  cancel_backwards(n);
}

static void cancelled_sends(int n) {
  EACH MPI_Issend(&sent[i], 1, MPI_INT, peer, 0, WORLD, &requests[i]);
  cancel_backwards(n);
}

/* All the receives are pending until the last loop, which completes them one at a time. */
static void exchanges(int n) {
  EACH MPI_Isendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, &got[i], 1, MPI_INT, peer, i, WORLD, &requests[i]);
  EACH MPI_Send(&sent[i], 1, MPI_INT, peer, i, WORLD), MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  check_received(n);
}

static void freed_exchanges(int n) {
  EACH {
    MPI_Isendrecv(&sent[i], 1, MPI_INT, peer, i, NULL, 0, MPI_INT, peer, MANY, WORLD, &requests[0]);
    MPI_Request_free(&requests[0]);
  }
  receive_backwards(n);
  EACH MPI_Ssend(NULL, 0, MPI_INT, peer, MANY, WORLD);
}

/* The next two wait for another rank, which those of comm/growth do not. */
static void nonblocking_collectives(int n) {
  EACH MPI_Iallreduce(&sent[i], &got[i], 1, MPI_INT, MPI_MAX, WORLD, &requests[i]);
  MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
  check_received(n);
}

static void nonblocking_duplicates(int n) {
  static MPI_Comm comms[MANY];
  EACH MPI_Comm_idup(WORLD, &comms[i], &requests[i]);
  MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
  EACH MPI_Comm_free(&comms[i]);
}

int main(void) {
  int rank, size;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &size);
  peer = size - 1 - rank;
  for (int i = 0; i < MANY; i++) sent[i] = i;
  CHECK_GROWTH(posted_receives);
  CHECK_GROWTH(unexpected_messages);
  CHECK_GROWTH(freed_requests);
  CHECK_GROWTH(cancelled_receives);
  CHECK_GROWTH(cancelled_sends);
  CHECK_GROWTH(exchanges);
  CHECK_GROWTH(freed_exchanges);
  CHECK_GROWTH(nonblocking_collectives);
  CHECK_GROWTH(nonblocking_duplicates);
  return MPI_Finalize();
}
