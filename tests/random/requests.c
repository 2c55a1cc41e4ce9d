/* Completes a set of requests with a random mixture of the wait and test calls. */
#include "random.h"

#include <sched.h>

struct requests {
  int count, pending;
  MPI_Request *handles;
  struct entry {
    completion *done; /* Null once it has been called. */
    void *argument;
  } *entries;
  int *indices;
  MPI_Status *statuses;
};

struct requests *requests_new(struct step *step, int capacity) {
  struct requests *requests = NEW(step, struct requests, 1);
  requests->handles = NEW(step, MPI_Request, capacity);
  requests->entries = NEW(step, struct entry, capacity);
  requests->indices = NEW(step, int, capacity);
  requests->statuses = NEW(step, MPI_Status, capacity);
  return requests;
}

/* Returns the place for the request's handle. */
MPI_Request *requests_add(struct requests *requests, completion *done, void *argument) {
  requests->pending++;
  requests->entries[requests->count] = (struct entry){done, argument};
  return &requests->handles[requests->count++];
}

static void finish(struct requests *requests, int index, const MPI_Status *status) {
  if (index < 0 || index >= requests->count || !requests->entries[index].done)
    fail("index %d was reported complete, but is no active request", index);
  requests->entries[index].done(requests->entries[index].argument, status);
  requests->entries[index].done = NULL;
  requests->pending--;
}

static void complete_one(struct requests *requests, struct rng *rng, bool wait, MPI_Status *status) {
  int index = below(rng, requests->count), flag = true;
  while (!requests->entries[index].done) index = (index + 1) % requests->count;
  MPI_Request *handle = &requests->handles[index];
  bool peek = !wait && one_in(rng, 2);
  if (wait) MPI_Wait(handle, status);
  else if (peek) MPI_Request_get_status(*handle, &flag, status);
  else MPI_Test(handle, &flag, status);
  if (flag) finish(requests, index, status);
  if (flag && peek) MPI_Wait(handle, MPI_STATUS_IGNORE);
}

static void complete_any(struct requests *requests, bool wait, MPI_Status *status) {
  int index, flag = true;
  if (wait) MPI_Waitany(requests->count, requests->handles, &index, status);
  else MPI_Testany(requests->count, requests->handles, &index, &flag, status);
  if (flag) finish(requests, index, status);
}

static void complete_some(struct requests *requests, bool wait, bool ignore) {
  MPI_Status *statuses = ignore ? MPI_STATUSES_IGNORE : requests->statuses;
  int count;
  (wait ? MPI_Waitsome : MPI_Testsome)(requests->count, requests->handles, &count, requests->indices, statuses);
  if (count == MPI_UNDEFINED || (wait && count == 0))
    fail("a count of %d, with %d requests active", count, requests->pending);
  for (int i = 0; i < count; i++) finish(requests, requests->indices[i], ignore ? MPI_STATUS_IGNORE : &statuses[i]);
}

static void complete_all(struct requests *requests, bool wait, bool ignore) {
  MPI_Status *statuses = ignore ? MPI_STATUSES_IGNORE : requests->statuses;
  int flag = true;
  if (wait) MPI_Waitall(requests->count, requests->handles, statuses);
  else MPI_Testall(requests->count, requests->handles, &flag, statuses);
  for (int i = 0; flag && i < requests->count; i++)
    if (requests->entries[i].done) finish(requests, i, ignore ? MPI_STATUS_IGNORE : &statuses[i]);
}

/* Leaves the set empty. Each request must be able to complete whichever this rank waits for first. */
void requests_complete(struct step *step, struct requests *requests) {
  enum { ONE, ANY, SOME, ALL, FORMS };
  /* The number of calls depends on timing, so they must not draw from the step's generator. */
  struct rng rng = {draw(&step->own)};
  bool wait = one_in(&rng, 2), mixed = one_in(&rng, 3);
  size_t form = below(&rng, FORMS);
  maybe_sleep(step);
  while (requests->pending) {
    int pending = requests->pending;
    bool ignore = one_in(&rng, 4);
    MPI_Status *status = ignore ? MPI_STATUS_IGNORE : requests->statuses;
    switch (form) {
    case ONE: complete_one(requests, &rng, wait, status); break;
    case ANY: complete_any(requests, wait, status); break;
    case SOME: complete_some(requests, wait, ignore); break;
    case ALL: complete_all(requests, wait, ignore); break;
    }
    if (requests->pending == pending) sched_yield();
    if (mixed) {
      wait = one_in(&rng, 2);
      form = below(&rng, FORMS);
    }
  }
  requests->count = 0;
}
