/* ranks: 2 3; env: LEVEL=single; env: LEVEL=funneled; env: LEVEL=serialized; only: volley */
/* Below MPI_THREAD_MULTIPLE the program's operators, attribute callbacks and error handlers run only on its own thread,
 * although other operations move in the background while theirs are due. */
#include "progress.h"

enum { LARGE = 70001, TESTS = 50, WAKE_TAG = 1 };

static pthread_t program;
static int calls;

static void called(void) {
  EXPECT(pthread_equal(pthread_self(), program));
  calls++;
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
  called();
  EXPECT(*type == MPI_LONG);
  for (int i = 0; i < *count; i++) ((long *)inout)[i] += ((long *)in)[i];
}

static int copy_attribute(MPI_Comm comm, int key, void *state, void *value, void *copy, int *keep) {
  (void)comm, (void)key, (void)state;
  called();
  *(void **)copy = value, *keep = 1;
  return MPI_SUCCESS;
}

static int delete_attribute(MPI_Comm comm, int key, void *value, void *state) {
  (void)comm, (void)key, (void)value, (void)state;
  called();
  return MPI_SUCCESS;
}

static void handle_error(MPI_Comm *comm, int *code, ...) {
  (void)comm;
  called();
  EXPECT(error_class(*code) == MPI_ERR_TRUNCATE);
}

/* The others take their request as far as they can. Then each sends the owner a message that only progress in the
 * background can receive, which gives that progress the chance to run the owner's callback too. */
static void make_progress(MPI_Request *request) {
  MPI_Request receives[size];
  int done = 0, started = 0;
  if (rank == owner) {
    while (started < size - 1) MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, WAKE_TAG, WORLD, &receives[started++]);
  } else {
    for (int t = 0; t < TESTS && !done; t++) MPI_Test(request, &done, MPI_STATUS_IGNORE), usleep(POLL_MICROSECONDS);
    MPI_Ssend(NULL, 0, MPI_INT, owner, WAKE_TAG, WORLD);
  }
  end_step(started, receives);
}

static void reduce(int count, int persistent) {
  long *out = filled(rank, 0, count, 1), *in = blank(count);
  MPI_Request request;
  MPI_Op op;
  MPI_Op_create(add, 1, &op);
  if (persistent) MPI_Allreduce_init(out, in, count, MPI_LONG, op, WORLD, MPI_INFO_NULL, &request);
  begin_step();
  if (persistent) MPI_Start(&request);
  else MPI_Iallreduce(out, in, count, MPI_LONG, op, WORLD, &request);
  make_progress(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (long i = 0; i < count; i++) {
    for (int from = 0; from < size; from++) in[i] -= word(from, 0, i);
    EXPECT(in[i] == 0);
  }
  if (persistent) MPI_Request_free(&request);
  MPI_Op_free(&op);
  free(out), free(in);
}

static void duplicate(void) {
  MPI_Comm copy;
  MPI_Request request;
  int key;
  MPI_Comm_create_keyval(copy_attribute, delete_attribute, &key, NULL);
  MPI_Comm_set_attr(WORLD, key, &key);
  calls = 0;
  begin_step();
  MPI_Comm_idup(WORLD, &copy, &request);
  make_progress(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(calls == 1);

  /* A receive that ends in the background is the last to use the copy. */
  begin_step();
  if (rank == owner) MPI_Irecv(NULL, 0, MPI_INT, !owner, 0, copy, &request), MPI_Request_free(&request);
  if (rank == !owner) MPI_Issend(NULL, 0, MPI_INT, owner, 0, copy, &request);
  MPI_Comm_free(&copy);
  end_step(1, &request);
  MPI_Comm_delete_attr(WORLD, key);
  MPI_Comm_free_keyval(&key);
  EXPECT(calls == 3);
}

static void truncate_message(int count) {
  long *words = blank(count + 1);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(handle_error, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  calls = 0;
  begin_step();
  if (rank == owner) MPI_Irecv(words, count, MPI_LONG, !owner, 0, WORLD, &request);
  if (rank == !owner) MPI_Ssend(words, count + 1, MPI_LONG, owner, 0, WORLD);
  end_step(1, &request);
  EXPECT(calls == (rank == owner));
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
  MPI_Errhandler_free(&handler);
  free(words);
}

int main(void) {
  program = pthread_self();
  start_job();
  for (owner = 0; owner < 2; owner++) {
    for (order = 0; order < ORDERS; order++) {
      for (int count = 1; count <= LARGE; count += LARGE - 1) {
        if (picked("operator/iallreduce/%d", count)) reduce(count, 0);
        if (picked("operator/allreduce_init/%d", count)) reduce(count, 1);
        if (picked("error_handler/%d", count)) truncate_message(count);
      }
      if (picked("attributes")) duplicate();
    }
  }
  return end_job();
}
