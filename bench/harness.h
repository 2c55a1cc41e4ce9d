/* What the workloads share: two buffers, the timing loop and threads. */
#ifndef HARNESS_H
#define HARNESS_H

#include <pthread.h>

#include "job.h"

enum { BATCHES = 5, BUFFER_BYTES = 8 << 20, MOST_THREADS = 64 };
static const double BATCH_SECONDS = 0.02;

static int peer;
static long *out, *in;

/* Does that many rounds, and returns how many operations that was. */
typedef long Work(long rounds);

/* Nanoseconds per operation: the median of batches that are each long enough. The first such batch warms up. */
static double measure(Work *work) {
  double costs[1 + BATCHES];
  long rounds = 1;
  for (int kept = 0; kept <= BATCHES;) {
    MPI_Barrier(WORLD);
    double start = seconds(CLOCK_MONOTONIC);
    long done = work(rounds);
    double took = slowest_since(start);
    if (took < BATCH_SECONDS) {
      rounds *= 2;
      kept = 0;
    } else {
      costs[kept++] = took / done * 1e9;
    }
  }
  return median(costs + 1, BATCHES);
}

typedef long ThreadWork(long rounds, int thread);

struct thread {
  pthread_t id;
  ThreadWork *work;
  int index;
  long rounds, done;
};

static void *run_thread(void *argument) {
  struct thread *thread = argument;
  thread->done = thread->work(thread->rounds, thread->index);
  return NULL;
}

/* Does `work` on each of `count` threads at once, and returns the operations of all. */
static long on_threads(int count, ThreadWork *work, long rounds) {
  struct thread threads[MOST_THREADS];
  long done = 0;
  for (int t = 0; t < count; t++) {
    threads[t] = (struct thread){.work = work, .index = t, .rounds = rounds};
    CHECK(pthread_create(&threads[t].id, NULL, run_thread, &threads[t]) == 0);
  }
  for (int t = 0; t < count; t++) {
    pthread_join(threads[t].id, NULL);
    done += threads[t].done;
  }
  return done;
}

#endif
