/* ranks: 1 2; env: MODEL=session; env: MODEL=world; env: MODEL=thread; env: MODEL=handler; limit: 20; only: volley */
/* When main ends with pthread_exit, the process ends with the program's last thread: no sooner, and no later. */
#include <pthread.h>
#include <unistd.h>

#include "../session/sessions.h"

enum { COUNT = 1 << 18 };
static pthread_t main_thread;
static MPI_Session session;
static int finished;

static int model_is(const char *name) { return !strcmp(getenv("MODEL"), name); }

static void start(void) {
  if (model_is("world")) MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
  else MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
}

static void finish(void) {
  if (model_is("world")) MPI_Finalize();
  else MPI_Session_finalize(&session);
}

/* The message is long, since the kernel refuses single copies with a process whose main thread has ended. */
static void exchange(MPI_Comm comm) {
  static int data[COUNT];
  int rank, size;
  MPI_Comm_rank(comm, &rank), MPI_Comm_size(comm, &size);
  for (int i = 0; i < COUNT; i++) data[i] = i + rank;
  MPI_Sendrecv_replace(data, COUNT, MPI_INT, (rank + 1) % size, 0, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
  for (int i = 0; i < COUNT; i++) CHECK_EQ(data[i], i + (rank + size - 1) % size);
}

static void *outlive_main(void *unused) {
  if (model_is("thread")) pthread_join(main_thread, NULL), start();
  usleep(250000);
  MPI_Comm comm = model_is("world") ? MPI_COMM_WORLD : everyone_in(session);
  exchange(comm);
  if (comm != MPI_COMM_WORLD) MPI_Comm_free(&comm);
  if (!model_is("handler")) finish();
  finished = 1;
  return unused;
}

static void at_exit(void) {
  if (!finished) _exit(1);
  if (model_is("handler")) take_roll(session), finish();
}

int main(void) {
  pthread_t thread;
  atexit(at_exit);
  if (!model_is("thread")) start();
  main_thread = pthread_self();
  pthread_create(&thread, NULL, outlive_main, NULL);
  pthread_detach(thread);
  pthread_exit(NULL);
}
