/* Memory and other things that last until the end of a step. */
#include "random.h"

#include <stdarg.h>
#include <unistd.h>

struct cleanup {
  void (*action)(void *);
  void *argument;
  struct cleanup *next;
};

/* Zeroed memory, which the caller frees. */
void *allocate(size_t bytes) {
  void *memory = calloc(MAX(bytes, 1), 1);
  if (!memory) fail("no memory for %zu bytes", bytes);
  return memory;
}

/* Calls `action` at the end of the step, before those that were deferred earlier. */
void step_defer(struct step *step, void (*action)(void *), void *argument) {
  struct cleanup *cleanup = allocate(sizeof *cleanup);
  *cleanup = (struct cleanup){action, argument, step->cleanups};
  step->cleanups = cleanup;
}

void step_end(struct step *step) {
  for (struct cleanup *cleanup; (cleanup = step->cleanups); free(cleanup)) {
    cleanup->action(cleanup->argument);
    step->cleanups = cleanup->next;
  }
}

void *step_allocate(struct step *step, size_t bytes) {
  void *memory = allocate(bytes);
  step_defer(step, free, memory);
  return memory;
}

static void free_comm(void *comm) { MPI_Comm_free(comm); }

void step_free_comm(struct step *step, MPI_Comm comm) {
  MPI_Comm *handle = NEW(step, MPI_Comm, 1);
  *handle = comm;
  step_defer(step, free_comm, handle);
}

char *format(struct step *step, const char *text, ...) {
  char line[1024];
  va_list arguments;
  va_start(arguments, text);
  vsnprintf(line, sizeof line, text, arguments);
  va_end(arguments);
  return strcpy(step_allocate(step, strlen(line) + 1), line);
}

int *permutation(struct step *step, struct rng *rng, int count) {
  int *items = NEW(step, int, count);
  draw_permutation(rng, items, count);
  return items;
}

/* Now and then makes this rank late, by up to two milliseconds. */
void maybe_sleep(struct step *step) {
  if (one_in(&step->own, 8)) usleep(draw_size(&step->own, 2000));
}
