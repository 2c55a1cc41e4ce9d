/* Calls from threads that the level does not allow. */
#include <pthread.h>

#define THREAD_LEVEL(scene) level_of(scene)
static int level_of(const char *scene);
#include "scene.h"

static int level_of(const char *scene) {
  if (!strcmp(scene, "single")) return wrong ? MPI_THREAD_SINGLE : MPI_THREAD_SERIALIZED;
  if (!strcmp(scene, "funneled")) return MPI_THREAD_FUNNELED;
  return wrong && !strcmp(scene, "serialized") ? MPI_THREAD_SERIALIZED : MPI_THREAD_MULTIPLE;
}

static __thread long thread = -1;
static void (*playing)(void);

static void *play(void *number) {
  thread = (long)number;
  playing();
  return NULL;
}

/* Plays a scene again in so many threads at once, each of which has its number in `thread`. */
static void in_threads(long count, void (*scene)(void)) {
  pthread_t threads[2];
  playing = scene;
  for (long i = 0; i < count; i++) pthread_create(&threads[i], NULL, play, (void *)i);
  for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

/* Lets the threads of rank 0 all enter their calls. */
static void come_late(void) { sleep(wrong); }

SCENE(single, 2, error, "threads", "the level is MPI_THREAD_SINGLE.*another thread") {
  if (thread < 0) in_threads(1, single);
  else MPI_Barrier(WORLD); /* HERE */
}

SCENE(funneled, 1, error, "threads", "the level is MPI_THREAD_FUNNELED") {
  if (thread < 0) {
    in_threads(1, funneled);
    return;
  }
  int answer;
  MPI_Info info;
  MPI_Is_thread_main(&answer);
  MPI_Query_thread(&answer);
  MPI_Finalized(&answer);
  MPI_Error_class(MPI_ERR_TAG, &answer);
  MPI_Info_create(&info);
  MPI_Info_free(&info);
  if (wrong) MPI_Comm_size(WORLD, &answer); /* HERE */
}

SCENE(serialized, 2, error, "threads", "MPI_THREAD_SERIALIZED.*has not returned.*another thread") {
  static MPI_Request requests[2];
  if (rank == 1) {
    come_late();
    MPI_Isend(NULL, 0, MPI_INT, 0, 0, WORLD, &requests[0]);
    MPI_Wait(&requests[0], NO_STATUS);
  } else if (thread < 0) {
    in_threads(2, serialized);
  } else if (thread == 0) {
    MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, NO_STATUS); /* HERE */
  } else {
    usleep(wrong * 500000);
    MPI_Comm_size(WORLD, &size); /* HERE */
  }
}

SCENE(one_communicator, 2, warning, "threads", "collective calls on one communicator") {
  static MPI_Comm comms[2];
  if (thread >= 0) {
    if (rank == 1) usleep(wrong * (thread + 2) * 500000);
    MPI_Barrier(comms[wrong ? 0 : thread]); /* HERE */
    return;
  }
  for (int i = 0; i < 2; i++) MPI_Comm_dup(WORLD, &comms[i]);
  in_threads(2, one_communicator);
  for (int i = 0; i < 2; i++) MPI_Comm_free(&comms[i]);
}

SCENE(one_request, 2, error, "threads", "two threads wait for one request") {
  static MPI_Request requests[3];
  if (rank == 1) {
    come_late();
    MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    MPI_Send(NULL, 0, MPI_INT, 0, 1, WORLD);
    MPI_Recv(NULL, 0, MPI_INT, 0, 2, WORLD, NO_STATUS);
    MPI_Send(NULL, 0, MPI_INT, 0, 2, WORLD);
  } else if (thread >= 0) {
    MPI_Request own[2] = {requests[thread], wrong ? requests[2] : MPI_REQUEST_NULL};
    MPI_Waitany(2, own, &(int){0}, NO_STATUS); /* HERE */
  } else {
    for (int tag = 0; tag < 3; tag++) MPI_Irecv(NULL, 0, MPI_INT, 1, tag, WORLD, &requests[tag]);
    in_threads(2, one_request);
    MPI_Send(NULL, 0, MPI_INT, 1, 2, WORLD);
    MPI_Wait(&requests[2], NO_STATUS);
  }
}

SCENE(finalized_elsewhere, 1, warning, "threads", "MPI_Finalize is not called by the thread") {
  if (thread >= 0) exit(MPI_Finalize()); /* HERE */
  if (wrong) in_threads(1, finalized_elsewhere);
}
