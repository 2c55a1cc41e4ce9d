/* session [wrong]: a session allows calls from any thread, and has to be closed. */
#include <mpi.h>
#include <pthread.h>

static void *ask(void *session) {
  MPI_Group group;
  MPI_Group_from_session_pset(*(MPI_Session *)session, "mpi://WORLD", &group);
  MPI_Group_free(&group);
  return NULL;
}

int main(int argc, char **argv) {
  MPI_Session session;
  pthread_t thread;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session); /* opens */
  MPI_Init(&argc, &argv);
  pthread_create(&thread, NULL, ask, &session);
  pthread_join(thread, NULL);
  MPI_Finalize();
  return argc > 1 ? 0 : MPI_Session_finalize(&session);
}
