/* ranks: 2 3; env: LEVEL=single; env: LEVEL=multiple; only: volley */
/* One-sided calls with a request move their data while the origin is outside MPI. No call of another rank depends on
 * them, so the rank that the data goes to watches its memory, which the standard does not allow a program. */
#include "progress.h"

enum { TARGET = 1, LARGE = 300007 };

enum call { RPUT, RACCUMULATE, RGET, RGET_ACCUMULATE, CALLS };
static const char *names[CALLS] = {"rput", "raccumulate", "rget", "rget_accumulate"};

static const struct shape {
  const char *name;
  int words, stride;
} shapes[] = {{"small", 1, 1}, {"large", LARGE, 1}, {"strided", LARGE / 8, 2}};

static void start_call(enum call call, long *local, int count, MPI_Datatype type, MPI_Win win, MPI_Request *request) {
  if (call == RPUT) MPI_Rput(local, count, type, TARGET, 0, count, type, win, request);
  if (call == RACCUMULATE) MPI_Raccumulate(local, count, type, TARGET, 0, count, type, MPI_REPLACE, win, request);
  if (call == RGET) MPI_Rget(local, count, type, TARGET, 0, count, type, win, request);
  if (call == RGET_ACCUMULATE)
    MPI_Rget_accumulate(NULL, 0, MPI_LONG, local, count, type, TARGET, 0, count, type, MPI_NO_OP, win, request);
}

/* The target keeps calling MPI, so that the step depends on the origin alone. */
static void serve(MPI_Win win) {
  MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &(int){0}, MPI_STATUS_IGNORE);
  MPI_Win_sync(win);
}

static void run(enum call call, const struct shape *shape, int allocated) {
  int words = shape->words, stride = shape->stride, fetches = call >= RGET;
  int source = fetches ? TARGET : owner, sink = fetches ? owner : TARGET;
  long bytes = sizeof(long) * words * stride;
  long *local = rank == source ? filled(source, sink, words, stride) : blank(words * stride), *exposed = local;
  MPI_Datatype type = stride == 1 ? MPI_LONG : spaced(stride);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Win win;
  if (allocated) MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &exposed, &win), memcpy(exposed, local, bytes);
  else MPI_Win_create(exposed, rank == TARGET ? bytes : 0, 1, MPI_INFO_NULL, WORLD, &win);
  MPI_Win_lock_all(0, win);
  MPI_Win_sync(win);

  begin_step();
  if (rank == owner) start_call(call, local, words, type, win, &request);
  if (rank == owner && fetches) SLEEP_UNTIL(holds(local, source, sink, words, stride), "the data did not arrive");
  if (rank == TARGET && !fetches)
    SLEEP_UNTIL((serve(win), holds(exposed, source, sink, words, stride)), "the data did not arrive");
  /* The target of a fetch goes on to wait in MPI_Win_free. */
  end_step(1, &request);

  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
  if (stride != 1) MPI_Type_free(&type);
  free(local);
}

int main(void) {
  start_job();
  /* The target has nothing to start. */
  order = OTHERS_FIRST;
  for (enum call call = 0; call < CALLS; call++)
    for (int s = 0; s < LENGTH(shapes); s++)
      for (int allocated = 0; allocated < 2; allocated++)
        if (picked("%s/%s/%s", names[call], shapes[s].name, allocated ? "allocated" : "created"))
          run(call, &shapes[s], allocated);
  return end_job();
}
