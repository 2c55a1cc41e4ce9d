/* ranks: 1 3; env: LAST=handler; env: LAST=destructor; env: LAST=finalize; env: LAST=reopen; only: volley */
/* Exit handlers that are older than the first session, and destructors, may use sessions, close them and open more. */
#include "sessions.h"

static MPI_Session session = MPI_SESSION_NULL;

static int last_is(const char *name) { return !strcmp(getenv("LAST"), name); }

static void open_session(void) { MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session); }

static void close_session(void) {
  take_roll(session);
  MPI_Session_finalize(&session);
}

static void handler(void) {
  if (last_is("handler")) close_session();
  if (last_is("reopen")) open_session(), close_session();
  if (last_is("finalize")) MPI_Barrier(MPI_COMM_WORLD), MPI_Finalize();
}

__attribute__((destructor)) static void destructor(void) {
  if (last_is("destructor")) close_session();
}

int main(void) {
  atexit(handler);
  if (last_is("finalize")) MPI_Init(NULL, NULL);
  open_session();
  if (last_is("reopen") || last_is("finalize")) close_session();
  return 0;
}
