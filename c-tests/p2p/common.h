/* What the point-to-point and thread tests share. */
#ifndef P2P_COMMON_H
#define P2P_COMMON_H

#include <pthread.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD

static int rank, size;

static inline void start(int level) {
  int provided;
  MPI_Init_thread(NULL, NULL, level, &provided);
  CHECK(provided >= level);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
}

/* Bytes that differ with their place and with `seed`. */
static inline unsigned char byte_at(long at, long seed) { return (unsigned char)(at * 7 + at / 251 + seed * 13 + 1); }

static inline unsigned char *patterned(long len, long seed) {
  unsigned char *bytes = malloc(len + 1);
  for (long at = 0; at < len; at++) bytes[at] = byte_at(at, seed);
  return bytes;
}

static inline int has_pattern(const unsigned char *bytes, long len, long seed) {
  for (long at = 0; at < len; at++)
    if (bytes[at] != byte_at(at, seed)) return 0;
  return 1;
}

static inline int count_of(const MPI_Status *status, MPI_Datatype type) {
  int count;
  MPI_Get_count(status, type, &count);
  return count;
}

static inline int was_cancelled(const MPI_Status *status) {
  int flag;
  MPI_Test_cancelled(status, &flag);
  return flag;
}

static inline void in_threads(long count, void *(*work)(void *)) {
  pthread_t threads[64];
  for (long t = 0; t < count; t++) CHECK_EQ(pthread_create(&threads[t], NULL, work, (void *)t), 0);
  for (long t = 0; t < count; t++) pthread_join(threads[t], NULL);
}

#endif
