/* ranks: 1 */
/* Generalized requests: when each callback runs, and that callbacks may call MPI. */
#include "common.h"

struct calls { int query, free, cancel; };

static int query(void *state, MPI_Status *status) {
  ((struct calls *)state)->query++;
  status->MPI_SOURCE = 4, status->MPI_TAG = 5;
  MPI_Status_set_cancelled(status, ((struct calls *)state)->cancel);
  return MPI_Status_set_elements(status, MPI_INT, 3);
}

static int release(void *state) {
  int *count = &((struct calls *)state)->free, next = *count + 1;
  return MPI_Sendrecv(&next, 1, MPI_INT, 0, 0, count, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static int cancel(void *state, int complete) {
  ((struct calls *)state)->cancel += !complete;
  return MPI_SUCCESS;
}

static MPI_Request shared;

static void *wait_or_complete(void *thread) {
  MPI_Request request = shared;
  if (thread) nanosleep(&(struct timespec){0, 30000000}, NULL), MPI_Grequest_complete(request);
  else MPI_Wait(&request, MPI_STATUS_IGNORE);
  return NULL;
}

int main(void) {
  start(MPI_THREAD_MULTIPLE);
  struct calls calls = {0, 0, 0};
  MPI_Request request, copy;
  MPI_Status status;
  int flag;
  MPI_Grequest_start(query, release, cancel, &calls, &request);
  MPI_Test(&request, &flag, &status);
  CHECK(!flag && calls.query == 0);
  MPI_Cancel(&request);
  MPI_Grequest_complete(request);
  MPI_Wait(&request, &status);
  CHECK(calls.query == 1 && calls.free == 1 && calls.cancel == 1 && request == MPI_REQUEST_NULL);
  CHECK(status.MPI_SOURCE == 4 && status.MPI_TAG == 5 && count_of(&status, MPI_INT) == 3 && was_cancelled(&status));

  MPI_Grequest_start(query, release, cancel, &calls, &request);
  copy = request;
  MPI_Request_free(&request);
  MPI_Grequest_complete(copy);
  CHECK(calls.query == 1 && calls.free == 2);

  MPI_Grequest_start(query, release, cancel, &calls, &shared);
  in_threads(2, wait_or_complete);
  CHECK(calls.query == 2 && calls.free == 3);
  return MPI_Finalize();
}
