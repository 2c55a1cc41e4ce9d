/* ranks: 2; env: VOLLEY_TRANSPORT=auto; env: VOLLEY_TRANSPORT=tcp; only: volley */
/* After a plain MPI_Init, a library's thread opens sessions with MPI_THREAD_MULTIPLE while the program is inside MPI. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "sessions.h"

enum { COUNT = 1 << 20, SESSIONS = 5, MESSAGES = 20 };
static int peer, out[COUNT], in[COUNT];
static atomic_int rounds, done;

static void *library(void *unused) {
  MPI_Info info;
  while (rounds < 2) sched_yield();
  MPI_Info_create(&info);
  MPI_Info_set(info, "thread_level", "MPI_THREAD_MULTIPLE");
  for (int i = 0; i < SESSIONS; i++) {
    MPI_Session session;
    MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Comm comm = everyone_in(session);
    for (int sent = 0, got; sent < MESSAGES; sent++) {
      MPI_Sendrecv(&sent, 1, MPI_INT, peer, 0, &got, 1, MPI_INT, peer, 0, comm, MPI_STATUS_IGNORE);
      CHECK_EQ(got, sent);
    }
    MPI_Comm_free(&comm), MPI_Session_finalize(&session);
  }
  MPI_Info_free(&info);
  done = 1;
  return unused;
}

int main(void) {
  int rank;
  pthread_t thread;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  peer = 1 - rank;
  CHECK_EQ(pthread_create(&thread, NULL, library, NULL), 0);
  /* Long messages keep this thread inside MPI nearly all the time, until both ranks' libraries are done. */
  while (!out[0] || !in[0]) {
    out[0] = done, out[COUNT - 1] = ++rounds;
    MPI_Sendrecv(out, COUNT, MPI_INT, peer, 0, in, COUNT, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(in[COUNT - 1], rounds);
  }
  pthread_join(thread, NULL);
  return MPI_Finalize();
}
