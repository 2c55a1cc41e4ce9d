/* What the benchmarks share: the job, a check of results, the clock and medians. */
#ifndef JOB_H
#define JOB_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(ok) ((ok) ? 0 : (fprintf(stderr, "wrong result: %s\n", #ok), MPI_Abort(WORLD, 3)))

static int rank, size;

static inline double seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

/* The most seconds that any rank took from its `start` to this call. */
static inline double slowest_since(double start) {
  double took = seconds(CLOCK_MONOTONIC) - start;
  MPI_Allreduce(MPI_IN_PLACE, &took, 1, MPI_DOUBLE, MPI_MAX, WORLD);
  return took;
}

static inline int ascending(const void *a, const void *b) {
  double left = *(const double *)a, right = *(const double *)b;
  return (left > right) - (left < right);
}

static inline double median(double *values, int count) {
  qsort(values, count, sizeof *values, ascending);
  return values[count / 2];
}

/* Whether a name starts with one of the prefixes, or there are none. They end in a null pointer, as `argv` does. */
static inline int starts_with_any(const char *name, char **prefixes) {
  for (char **prefix = prefixes; *prefix; prefix++)
    if (strncmp(name, *prefix, strlen(*prefix)) == 0) return 1;
  return !*prefixes;
}

#endif
