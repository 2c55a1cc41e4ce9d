/* Checks that ten times the work costs about ten times the CPU time, and not a hundred times. */
#ifndef GROWTH_H
#define GROWTH_H

#include <time.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
#define EACH for (int i = 0; i < n; i++)
enum { FEW = 2000, MANY = 10 * FEW };

/* A rank that waits for a peer without a core burns time, so the least of all ranks' times counts. */
static inline double seconds(void (*work)(int), int n) {
  clock_t began = clock();
  work(n);
  double spent = (double)(clock() - began) / CLOCKS_PER_SEC;
  MPI_Allreduce(MPI_IN_PLACE, &spent, 1, MPI_DOUBLE, MPI_MIN, WORLD);
  return spent;
}

/* A busy machine only adds time, so one good attempt of three is enough. */
static inline void check_growth(void (*work)(int), const char *name) {
  for (int attempt = 1;; attempt++) {
    double few = seconds(work, FEW), many = seconds(work, MANY);
    if (many <= 40 * few + 0.05) return;
    if (attempt == 3) FAIL("%s took %.3f s, and ten times as many %.3f s", name, few, many);
  }
}

#define CHECK_GROWTH(work) check_growth(work, #work)

#endif
