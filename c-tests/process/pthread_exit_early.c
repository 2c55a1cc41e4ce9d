/* ranks: 2; fails: without calling MPI_Finalize; limit: 20; only: volley */
/* A program whose last thread ends before MPI_Finalize fails, and does not hang. */
#include <pthread.h>

#include "check.h"

int main(void) {
  MPI_Init(NULL, NULL);
  pthread_exit(NULL);
}
