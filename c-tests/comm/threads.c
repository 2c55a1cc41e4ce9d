/* ranks: 3 */
/* Threads make communicators at once, told apart only by parent, by tag or by string tag. */
#include <pthread.h>
#include <stdio.h>

#include "members.h"

enum { THREADS = 4, ROUNDS = 20 };

static MPI_Comm parents[THREADS], halves[THREADS];

/* Fails if the processes' threads were paired wrongly. */
static void expect_same_thread(MPI_Comm comm, int thread) {
  int mine = 1 << thread, all;
  MPI_Allreduce(&mine, &all, 1, MPI_INT, MPI_BOR, comm);
  CHECK(all == mine);
  MPI_Comm_free(&comm);
}

static void *make(void *argument) {
  int thread = (int)((MPI_Comm *)argument - parents), side = rank_in(MPI_COMM_WORLD) % 2;
  MPI_Group all = every(0, 1), mine = every(side, 2), theirs = every(!side, 2);
  MPI_Comm made, merged;
  MPI_Request request;
  char name[32];
  snprintf(name, sizeof name, "thread %d", thread);
  for (int round = 0; round < ROUNDS; round++) {
    MPI_Comm_dup(parents[thread], &made), expect_same_thread(made, thread);
    MPI_Comm_idup(parents[thread], &made, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_same_thread(made, thread);
    MPI_Comm_create_group(MPI_COMM_WORLD, all, thread, &made), expect_same_thread(made, thread);
    MPI_Comm_create_from_group(all, name, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
    expect_same_thread(made, thread);
    MPI_Intercomm_create(halves[thread], 0, MPI_COMM_WORLD, !side, thread, &made);
    MPI_Intercomm_merge(made, side, &merged), expect_same_thread(merged, thread), expect_same_thread(made, thread);
    MPI_Intercomm_create_from_groups(mine, 0, theirs, 0, name, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
    expect_same_thread(made, thread);
  }
  MPI_Group_free(&all), MPI_Group_free(&mine), MPI_Group_free(&theirs);
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  int provided;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  for (int t = 0; t < THREADS; t++) {
    MPI_Comm_dup(MPI_COMM_WORLD, &parents[t]);
    MPI_Comm_split(MPI_COMM_WORLD, rank_in(MPI_COMM_WORLD) % 2, 0, &halves[t]);
  }
  for (int t = 0; t < THREADS; t++) pthread_create(&threads[t], NULL, make, &parents[t]);
  for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
  for (int t = 0; t < THREADS; t++) MPI_Comm_free(&parents[t]), MPI_Comm_free(&halves[t]);
  return MPI_Finalize();
}
