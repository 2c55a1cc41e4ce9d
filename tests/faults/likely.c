/* likely SCENE: a program that hangs though that is not certain, or one that only looks so for longer than a notice takes. */
#include <unistd.h>

#include "p2p/common.h"

enum { LONG_S = 14, FOR_EVER_S = 120 };
static const char *scene;

static int is(const char *name) { return !strcmp(scene, name); }

static void receive(int source) { MPI_Recv(NULL, 0, MPI_INT, source, 42, WORLD, MPI_STATUS_IGNORE); }

static void compute(double seconds) {
  for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) continue;
}

static void probe(void) {
  int flag;
  MPI_Iprobe(MPI_ANY_SOURCE, 7, WORLD, &flag, MPI_STATUS_IGNORE);
}

static void test_until_done(MPI_Request request, int microseconds) {
  for (int flag = 0; !flag;) {
    MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    if (microseconds) usleep(microseconds);
  }
}

static void *idle(void *unused) { return pause(), unused; }

static void *tick(void *unused) {
  for (int ticks = 0; ticks < 5 * FOR_EVER_S; ticks++) usleep(200000);
  return unused;
}

static void *receive_from_partner(void *unused) { return receive(rank ^ 1), unused; }

static void *release_all(void *unused) {
  if (is("computing-thread")) compute(LONG_S);
  else if (is("waiting-for-child")) CHECK_EQ(system("sleep 14"), 0);
  else sleep(LONG_S);
  for (int other = 0; other < size; other++) MPI_Send(NULL, 0, MPI_INT, other, 42, WORLD);
  return unused;
}

static void *receive_from_first(void *unused) { return receive(0), unused; }

static void hang(void) {
  pthread_t thread;
  MPI_Request request;
  if (is("idle-threads") || is("pairs")) {
    pthread_create(&thread, NULL, idle, NULL), pthread_create(&thread, NULL, tick, NULL);
    if (is("pairs") && rank == size - 1) sleep(FOR_EVER_S);
    else receive(is("pairs") ? rank ^ 1 : (rank + 1) % size);
  } else if (is("joining")) {
    in_threads(2, receive_from_partner);
  } else if (is("spinning")) {
    MPI_Irecv(NULL, 0, MPI_INT, (rank + 1) % size, 42, WORLD, &request);
    if (rank == 0) test_until_done(request, 0);
    else MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else if (is("napping")) {
    for (int polls = 0; polls < FOR_EVER_S; polls++) probe(), sleep(1);
  } else if (is("barrier")) {
    if (rank == 0) receive(1);
    else MPI_Ibarrier(WORLD, &request), test_until_done(request, 1000);
  } else {
    FAIL("there is no scene %s", scene);
  }
}

/* Returns whether the scene is one of these. */
static int go_slowly(void) {
  pthread_t thread;
  MPI_Request request;
  MPI_Win win;
  int goes_on = 1, *word;
  double end = MPI_Wtime() + LONG_S;
  if (is("computing-thread") || is("waiting-for-child")) {
    if (rank == 0) pthread_create(&thread, NULL, release_all, NULL);
    receive(0);
    if (rank == 0) pthread_join(thread, NULL);
  } else if (is("sleeping-main")) {
    pthread_create(&thread, NULL, receive_from_first, NULL);
    if (rank == 0) release_all(NULL);
    pthread_join(thread, NULL);
  } else if (is("sleeping-rank")) {
    MPI_Irecv(NULL, 0, MPI_INT, 0, 42, WORLD, &request);
    if (rank == 0) release_all(NULL);
    test_until_done(request, 1000);
  } else if (is("computing-between-polls")) {
    while (rank == 0 && MPI_Wtime() < end) probe(), compute(1e-4);
  } else if (is("collectives-between-polls")) {
    for (; goes_on; probe(), usleep(10000)) {
      goes_on = MPI_Wtime() < end;
      MPI_Allreduce(MPI_IN_PLACE, &goes_on, 1, MPI_INT, MPI_MIN, WORLD);
    }
  } else if (is("putting")) {
    MPI_Win_allocate(sizeof *word, 1, MPI_INFO_NULL, WORLD, &word, &win);
    MPI_Win_lock_all(0, win);
    for (; rank == 0 && MPI_Wtime() < end; usleep(1000))
      for (int puts = 0; puts < 100; puts++) MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, win), MPI_Win_flush(1, win);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
  } else {
    return 0;
  }
  return 1;
}

int main(int argc, char **argv) {
  CHECK_EQ(argc, 2);
  scene = argv[1];
  start(is("spinning") || is("napping") || is("putting") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE);
  MPI_Barrier(WORLD);
  if (!go_slowly()) hang();
  return MPI_Finalize();
}
