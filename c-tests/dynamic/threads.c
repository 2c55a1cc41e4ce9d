/* ranks: 2 */
/* Threads spawn, talk and disconnect at the same time, while another waits at a port for the other rank. */
#include "dynamic.h"

enum { SPAWNERS = 3 };
static MPI_Comm own[SPAWNERS + 2];
static char ports[2][MPI_MAX_PORT_NAME];
static pthread_barrier_t all_done;

static void *work(void *argument) {
  long thread = (long)argument, answer;
  MPI_Comm inter;
  for (int round = 0; round < 2 && thread < SPAWNERS; round++) {
    inter = spawn(own[thread], 1, (char[]){'0' + thread, 0});
    MPI_Recv(&answer, 1, MPI_LONG, 0, 0, inter, MPI_STATUS_IGNORE);
    CHECK_EQ(answer, thread);
    greet(inter);
    part(&inter);
  }
  if (thread <= SPAWNERS) pthread_barrier_wait(&all_done);
  if (thread < SPAWNERS) return NULL;
  if (thread == SPAWNERS) MPI_Comm_connect(ports[!rank], NONE, 0, own[thread], &inter);
  else MPI_Comm_accept(ports[rank], NONE, 0, own[thread], &inter);
  greet(inter);
  part(&inter);
  return NULL;
}

int main(int argc, char **argv) {
  start_as(argv[0], MPI_THREAD_MULTIPLE);
  if (argc > 1) {
    MPI_Send(&(long){atoi(argv[1])}, 1, MPI_LONG, 0, 0, parent);
    return greet(parent), finish();
  }
  pthread_barrier_init(&all_done, NULL, SPAWNERS + 1);
  MPI_Open_port(NONE, ports[rank]);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_CHAR, ports, sizeof *ports, MPI_CHAR, WORLD);
  for (int thread = 0; thread < SPAWNERS + 2; thread++) MPI_Comm_dup(MPI_COMM_SELF, &own[thread]);
  in_threads(SPAWNERS + 2, work);
  for (int thread = 0; thread < SPAWNERS + 2; thread++) MPI_Comm_free(&own[thread]);
  MPI_Close_port(ports[rank]);
  return finish();
}
