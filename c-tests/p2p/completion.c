/* ranks: 1; only: volley */
/* Every form of wait and test, on null, inactive, pending and complete requests; persistence; cancelling. */
#include "common.h"

static int got[4];
static MPI_Request requests[4];

static void send_tag(int tag) { MPI_Send(&tag, 1, MPI_INT, 0, tag, WORLD); }

/* A null request, an inactive one, and receives for the tags 2 and 3. */
static void post(void) {
  requests[0] = MPI_REQUEST_NULL;
  MPI_Recv_init(&got[1], 1, MPI_INT, 0, 1, WORLD, &requests[1]);
  for (int i = 2; i < 4; i++) MPI_Irecv(&got[i], 1, MPI_INT, 0, i, WORLD, &requests[i]);
}

static void arrays(void) {
  int flag, index, count, indices[4];
  MPI_Status status, statuses[4];
  post();
  MPI_Testany(4, requests, &index, &flag, &status);
  CHECK(!flag && index == MPI_UNDEFINED);
  MPI_Testsome(4, requests, &count, indices, statuses);
  CHECK_EQ(count, 0);
  send_tag(3);
  MPI_Testall(4, requests, &flag, statuses);
  CHECK(!flag && requests[3] != MPI_REQUEST_NULL);
  MPI_Waitany(4, requests, &index, &status);
  CHECK(index == 3 && status.MPI_TAG == 3 && got[3] == 3 && requests[3] == MPI_REQUEST_NULL);
  send_tag(2);
  MPI_Waitsome(4, requests, &count, indices, statuses);
  CHECK(count == 1 && indices[0] == 2 && statuses[0].MPI_TAG == 2);
  MPI_Waitsome(4, requests, &count, indices, statuses);
  CHECK_EQ(count, MPI_UNDEFINED);
  MPI_Testany(4, requests, &index, &flag, &status);
  CHECK(flag && index == MPI_UNDEFINED && status.MPI_SOURCE == MPI_ANY_SOURCE && status.MPI_TAG == MPI_ANY_TAG);
  MPI_Request_free(&requests[1]);

  post();
  send_tag(2), send_tag(3);
  do MPI_Request_get_status(requests[3], &flag, &status);
  while (!flag);
  CHECK(status.MPI_TAG == 3 && requests[3] != MPI_REQUEST_NULL);
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
  MPI_Request_get_status_some(4, requests, &count, indices, statuses);
  CHECK(count == 2 && indices[0] == 2 && statuses[1].MPI_TAG == 3 && requests[2] != MPI_REQUEST_NULL);
#endif
  do MPI_Testall(4, requests, &flag, statuses);
  while (!flag);
  CHECK(statuses[0].MPI_TAG == MPI_ANY_TAG && statuses[1].MPI_TAG == MPI_ANY_TAG && statuses[2].MPI_TAG == 2);
  CHECK(requests[1] != MPI_REQUEST_NULL && requests[2] == MPI_REQUEST_NULL);
  MPI_Request_free(&requests[1]);
}

static void persistent(void) {
  int word, flag;
  MPI_Status status;
  MPI_Ssend_init(&word, 1, MPI_INT, 0, 7, WORLD, &requests[0]);
  MPI_Recv_init(&got[0], 1, MPI_INT, MPI_ANY_SOURCE, 7, WORLD, &requests[1]);
  for (word = 0; word < 1000; word++) {
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK_EQ(got[0], word);
  }
  MPI_Start(&requests[0]);
  MPI_Test(&requests[0], &flag, MPI_STATUS_IGNORE);
  CHECK(!flag);
  MPI_Request_free(&requests[0]);
  MPI_Start(&requests[1]);
  MPI_Wait(&requests[1], &status);
  CHECK(got[0] == 1000 && !was_cancelled(&status));
  MPI_Start(&requests[1]);
  MPI_Cancel(&requests[1]);
  MPI_Wait(&requests[1], &status);
  CHECK(was_cancelled(&status));
  MPI_Request_free(&requests[1]);
}

static void cancelling(void) {
  int flag;
  MPI_Status statuses[4];
  for (int i = 0; i < 3; i++) MPI_Irecv(&got[i], 1, MPI_INT, 0, 4, WORLD, &requests[i]);
  MPI_Cancel(&requests[1]);
  send_tag(4), send_tag(4);
  MPI_Waitall(3, requests, statuses);
  CHECK(!was_cancelled(&statuses[0]) && was_cancelled(&statuses[1]) && !was_cancelled(&statuses[2]));

  MPI_Issend(&rank, 1, MPI_INT, 0, 5, WORLD, &requests[0]);
  MPI_Probe(0, 5, WORLD, MPI_STATUS_IGNORE);
  MPI_Cancel(&requests[0]);
  MPI_Request_get_status(requests[0], &flag, statuses);
  CHECK(flag && was_cancelled(statuses));
  MPI_Wait(&requests[0], statuses);
  CHECK(was_cancelled(statuses));
  MPI_Iprobe(0, MPI_ANY_TAG, WORLD, &flag, MPI_STATUS_IGNORE);
  CHECK(!flag);

  for (int i = 0; i < 4; i++) MPI_Issend(got, 1, MPI_INT, 0, 5, WORLD, &requests[i]);
  for (int i = 0; i < 4; i++) MPI_Cancel(&requests[i]), MPI_Request_free(&requests[i]);
  MPI_Iprobe(0, MPI_ANY_TAG, WORLD, &flag, MPI_STATUS_IGNORE);
  CHECK(!flag);
}

/* The standard would allow a test to find only some of them, but programs count on all. */
static void answered_sends(void) {
  int flag;
  for (int i = 0; i < 4; i++) MPI_Issend(&flag, 0, MPI_INT, 0, 6, WORLD, &requests[i]);
  MPI_Testall(4, requests, &flag, MPI_STATUSES_IGNORE);
  CHECK(!flag);
  for (int i = 0; i < 4; i++) MPI_Recv(NULL, 0, MPI_INT, 0, 6, WORLD, MPI_STATUS_IGNORE);
  MPI_Testall(4, requests, &flag, MPI_STATUSES_IGNORE);
  CHECK(flag);
}

int main(void) {
  start(MPI_THREAD_SINGLE);
  arrays();
  persistent();
  cancelling();
  answered_sends();
  return MPI_Finalize();
}
