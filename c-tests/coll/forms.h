/* Runs one collective call in its blocking, nonblocking or persistent form. */
#include "../check.h"

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS } form;
static int rank, size;

#define CALL(Name, name, ...) \
  do { \
    MPI_Request request_; \
    if (form == BLOCKING) MPI_##Name(__VA_ARGS__); \
    if (form == NONBLOCKING) MPI_I##name(__VA_ARGS__, &request_); \
    if (form == PERSISTENT) MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &request_), MPI_Start(&request_); \
    if (form != BLOCKING) MPI_Wait(&request_, MPI_STATUS_IGNORE); \
    if (form == PERSISTENT) MPI_Request_free(&request_); \
  } while (0)

static inline void start(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
}

/* `count` ints of -1. */
static inline int *blank(long count) {
  return memset(malloc((count + 1) * sizeof(int)), -1, (count + 1) * sizeof(int));
}

/* Element `i` of what rank `from` has for rank `to`. */
static inline int value(int from, int to, int i) { return i * 1024 + from * 32 + to; }
