/* What the tests of progress in the background share. In each step one rank, the owner, starts operations and then
 * stays outside MPI until the others have finished their part. The ranks tell each other through files.
 *
 * LEVEL=multiple, serialized or funneled sets the thread level. KIND=PREFIX picks steps by their names. */
#ifndef PROGRESS_H
#define PROGRESS_H

#include <fcntl.h>
#include <stdarg.h>
#include <time.h>
#include <unistd.h>

#include "p2p/common.h"

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

enum { PATIENCE_SECONDS = 20, POLL_MICROSECONDS = 200 };
enum order { OWNER_FIRST, OTHERS_FIRST, ORDERS };

static int owner, job, steps;
static enum order order;
static char step[80];

static inline int env_is(const char *name, const char *value) { return getenv(name) && !strcmp(getenv(name), value); }

static inline void start_job(void) {
  start(env_is("LEVEL", "multiple")     ? MPI_THREAD_MULTIPLE
        : env_is("LEVEL", "serialized") ? MPI_THREAD_SERIALIZED
        : env_is("LEVEL", "funneled")   ? MPI_THREAD_FUNNELED
                                        : MPI_THREAD_SINGLE);
  /* The files carry this number, so those that a failed job left behind mislead nobody. */
  job = getpid();
  MPI_Bcast(&job, 1, MPI_INT, 0, WORLD);
}

static inline int end_job(void) {
  if (steps == 0) FAIL("KIND picks no step");
  return MPI_Finalize();
}

/* Names the next step, and returns whether to run it. */
__attribute__((format(printf, 1, 2))) static inline int picked(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(step, sizeof step, format, arguments);
  va_end(arguments);
  const char *kind = getenv("KIND");
  return !kind || strncmp(step, kind, strlen(kind)) == 0;
}

#define FAIL_STEP(why) \
  FAIL("%s, rank %d, owner %d comes %s: %s", step, rank, owner, order == OWNER_FIRST ? "first" : "last", why)
#define EXPECT(...) ((__VA_ARGS__) ? (void)0 : FAIL_STEP("failed: " #__VA_ARGS__))

/* Sleeps outside MPI until `condition` holds. */
#define SLEEP_UNTIL(condition, complaint) \
  for (time_t since_ = time(NULL); !(condition); usleep(POLL_MICROSECONDS)) \
    if (time(NULL) - since_ > PATIENCE_SECONDS) FAIL_STEP(complaint)

static inline const char *note(const char *news, int from, int to) {
  static char path[80];
  snprintf(path, sizeof path, "%d-%s-%d-%d", job, news, from, to);
  return path;
}

/* The owner tells each other rank, and another rank tells the owner. */
static inline void tell(const char *news) {
  for (int to = 0; to < size; to++)
    if ((rank == owner) != (to == owner)) CHECK(close(creat(note(news, rank, to), 0600)) == 0);
}

static inline void hear(const char *news, const char *complaint) {
  for (int from = 0; from < size; from++)
    if ((rank == owner) != (from == owner)) SLEEP_UNTIL(unlink(note(news, from, rank)) == 0, complaint);
}

/* Returns when it is this rank's turn to start its operations. */
static inline void begin_step(void) {
  steps++;
  MPI_Barrier(WORLD);
  if (order == OWNER_FIRST && rank != owner) hear("started", "the owner's call did not return");
  if (order == OTHERS_FIRST && rank != owner) tell("ready");
  if (order == OTHERS_FIRST && rank == owner) {
    hear("ready", "the others did not leave a barrier");
    /* Time for them to do what they can alone, and to fall asleep. */
    usleep(3000);
  }
}

/* The owner calls this when it has started its operations, and makes no MPI call until the others have called it. */
static inline void meet(void) {
  if (rank != owner) return tell("finished");
  if (order == OWNER_FIRST) tell("started");
  hear("finished", "the others did not finish while the owner was outside MPI");
}

static inline void wait_for(int count, MPI_Request *requests) {
  for (int r = 0; r < count; r++) MPI_Wait(&requests[r], MPI_STATUS_IGNORE);
}

/* The others complete their requests, and only then does the owner. */
static inline void end_step(int count, MPI_Request *requests) {
  if (rank != owner) wait_for(count, requests);
  meet();
  if (rank == owner) wait_for(count, requests);
}

/* Word `i` of what rank `from` has for rank `to`. It is never -1. */
static inline long word(int from, int to, long i) { return i * 1024 + from * 32 + to; }

/* `count` words of -1. */
static inline long *blank(long count) { return memset(malloc(count * sizeof(long)), -1, count * sizeof(long)); }

/* Words that lie `stride` words apart. */
static inline MPI_Datatype spaced(int stride) {
  MPI_Datatype type;
  MPI_Type_create_resized(MPI_LONG, 0, stride * sizeof(long), &type);
  MPI_Type_commit(&type);
  return type;
}

/* The first `count` words from `from` for `to`, `stride` words apart with -1 between them. */
static inline long *filled(int from, int to, long count, int stride) {
  long *words = blank(count * stride);
  for (long i = 0; i < count; i++) words[i * stride] = word(from, to, i);
  return words;
}

/* Whether these are the words that `filled` gives. Another thread or process may be writing them. */
static inline int holds(const volatile long *words, int from, int to, long count, int stride) {
  for (long i = 0; i < count; i++)
    for (int gap = 0; gap < stride; gap++)
      if (words[i * stride + gap] != (gap ? -1 : word(from, to, i))) return 0;
  return 1;
}

#endif
