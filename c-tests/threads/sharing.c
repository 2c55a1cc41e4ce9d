/* ranks: 2 */
/* What threads may share: an order that their own lock sets, requests, and the duty to make progress. */
#include <stdatomic.h>

#include "../p2p/common.h"

enum { THREADS = 6, MESSAGES = 6000, LARGE = 1 << 20 };
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static int sent, words[1000];
static MPI_Request requests[1000];
static MPI_Comm own[THREADS];
static atomic_int answered;

static void pause_ms(long ms) { nanosleep(&(struct timespec){0, ms * 1000000}, NULL); }

static void *send_in_turn(void *thread) {
  for (int i = 0; i < MESSAGES / THREADS; i++) {
    pthread_mutex_lock(&turn);
    MPI_Send(&sent, 1, MPI_INT, 1, (long)thread, WORLD);
    sent++;
    pthread_mutex_unlock(&turn);
  }
  return NULL;
}

static void *post_one(void *unused) {
  MPI_Irecv(&words[sent], 1, MPI_INT, rank ^ 1, sent, own[sent % THREADS], &requests[sent]);
  return unused;
}

/* Thread 0 starts a send and then stays out of MPI until thread 1, on another communicator, has its answer. */
static void *compute_or_wait(void *thread) {
  static char data[2 * LARGE];
  if (thread) {
    MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, own[1], MPI_STATUS_IGNORE);
    answered = 1;
    return NULL;
  }
  MPI_Request request;
  MPI_Datatype gappy;
  MPI_Type_vector(LARGE / 64, 64, 128, MPI_BYTE, &gappy);
  MPI_Type_commit(&gappy);
  pause_ms(20);
  MPI_Isend(data, 1, gappy, 1, 0, own[0], &request);
  while (!answered) pause_ms(1);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Type_free(&gappy);
  return NULL;
}

/* Sleeping threads are released in the order in which they fell asleep, so the one that listens always leaves first. */
static void *sleep_in_turn(void *arg) {
  long thread = (long)arg, got = -1;
  pause_ms(4 * thread);
  MPI_Recv(&got, 1, MPI_LONG, 1, 0, own[thread], MPI_STATUS_IGNORE);
  CHECK_EQ(got, thread);
  return NULL;
}

int main(void) {
  start(MPI_THREAD_MULTIPLE);
  for (int t = 0; t < THREADS; t++) MPI_Comm_dup(WORLD, &own[t]);

  if (rank == 0) in_threads(THREADS, send_in_turn);
  for (int i = 0, got; rank == 1 && i < MESSAGES; i++) {
    MPI_Recv(&got, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(got, i);
  }

  /* A thousand threads each start a request and end. */
  for (sent = 0; sent < 1000; sent++) in_threads(1, post_one);
  for (int i = 0; i < 1000; i++) MPI_Send(&i, 1, MPI_INT, rank ^ 1, i, own[i % THREADS]);
  MPI_Waitall(1000, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < 1000; i++) CHECK_EQ(words[i], i);

  if (rank == 0) in_threads(2, compute_or_wait);
  if (rank == 1) {
    static char data[LARGE];
    MPI_Recv(data, LARGE, MPI_BYTE, 0, 0, own[0], MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_BYTE, 0, 0, own[1]);
  }

  MPI_Barrier(WORLD);
  if (rank == 0) in_threads(THREADS, sleep_in_turn);
  for (long t = 0; rank == 1 && t < THREADS; t++) pause_ms(t ? 10 : 50), MPI_Ssend(&t, 1, MPI_LONG, 0, 0, own[t]);

  for (int t = 0; t < THREADS; t++) MPI_Comm_free(&own[t]);
  return MPI_Finalize();
}
