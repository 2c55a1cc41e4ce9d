/* Checks for the C tests. One that fails says where and why, and ends the job. */
#ifndef CHECK_H
#define CHECK_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAIL(...) \
  (fprintf(stderr, "%s:%d: ", __FILE__, __LINE__), fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), exit(1))

#define CHECK(...) ((__VA_ARGS__) ? (void)0 : FAIL("failed: %s", #__VA_ARGS__))

/* Two integers are equal. */
#define CHECK_EQ(actual, expected) \
  do { \
    long long actual_ = (long long)(actual), expected_ = (long long)(expected); \
    if (actual_ != expected_) FAIL("%s is %lld, not %lld", #actual, actual_, expected_); \
  } while (0)

/* A call returns an error of this class. Needs MPI_ERRORS_RETURN. */
#define CHECK_ERROR(call, expected) CHECK_EQ(error_class(call), expected)

static inline int error_class(int code) {
  int found = code;
  MPI_Error_class(code, &found);
  return found;
}

#endif
