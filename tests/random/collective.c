/* Several collectives on one communicator: blocking ones run while the others are outstanding. */
#include "collective.h"

enum { MOST_COLLECTIVES = 8 };

bool is_peer_of_root(const struct collective *c) {
  const struct comm *comm = &c->step->comm;
  return !is_inter(comm) || (comm->me < comm->left) != (c->root < comm->left);
}

int root_argument(const struct collective *c) {
  if (is_peer_of_root(c)) return rank_of(&c->step->comm, c->root);
  return c->root == c->step->comm.me ? MPI_ROOT : MPI_PROC_NULL;
}

char *collective_label(const struct collective *c, const char *name, const char *buffer) {
  static const char *const forms[] = {"blocking", "nonblocking", "persistent"};
  return format(c->step, "%s buffer of %s %s%s (root %d)", buffer, forms[c->form], name, c->in_place ? " in place" : "",
                root_argument(c));
}

static void call_barrier(struct collective *c) {
  MPI_Comm comm = c->step->comm.handle;
  if (c->form == BLOCKING) MPI_Barrier(comm);
  else if (c->form == NONBLOCKING) MPI_Ibarrier(comm, &c->request);
  else MPI_Barrier_init(comm, MPI_INFO_NULL, &c->request);
}

static void draw_collective(struct step *step, struct collective *c, const struct topology *topology,
                            size_t most_bytes) {
  *c = (struct collective){.step = step, .call = call_barrier};
  c->form = below(&step->shared, PERSISTENT + 1);
  c->key = draw(&step->shared);
  c->root = below(&step->shared, step->comm.size);
  c->in_place = !is_inter(&step->comm) && one_in(&step->shared, 3);
  if (one_in(&step->shared, 20)) return;
  if (one_in(&step->shared, topology ? 5 : 2)) draw_reduction(c, most_bytes);
  else draw_movement(c, topology, most_bytes);
}

static void store_inputs(struct collective *c) {
  c->key = mix(c->key, 0);
  if (c->store_inputs) c->store_inputs(c);
  maybe_sleep(c->step);
}

static void retire(struct collective *c, struct buffer *buffer) {
  if (!buffer) return;
  if (c->form == PERSISTENT) {
    buffer_check(buffer);
    buffer_scramble(c->step, buffer);
  } else {
    buffer_release(buffer);
  }
}

static void finish(void *argument, const MPI_Status *status __attribute__((unused))) {
  struct collective *c = argument;
  if (c->expect_outputs) c->expect_outputs(c);
  retire(c, c->send_buffer);
  retire(c, c->receive_buffer);
}

void collective_step(struct step *step) {
  const struct topology *topology = !is_inter(&step->comm) && one_in(&step->shared, 5) ? draw_topology(step) : NULL;
  int count = between(&step->shared, 1, MOST_COLLECTIVES);
  struct collective collectives[MOST_COLLECTIVES];
  struct requests *requests = requests_new(step, count);
  for (struct collective *c = collectives; c < collectives + count; c++) {
    draw_collective(step, c, topology, count > 2 ? step->most_bytes / 2 : step->most_bytes);
    if (c->form != PERSISTENT) store_inputs(c);
    c->call(c);
    if (c->form == BLOCKING) finish(c, MPI_STATUS_IGNORE);
    if (c->form == NONBLOCKING) *requests_add(requests, finish, c) = c->request;
  }

  for (int rounds = between(&step->shared, 1, 3); rounds--;) {
    /* Ranks may start persistent collectives in different orders. */
    const int *order = permutation(step, &step->own, count);
    for (int i = 0; i < count; i++) {
      struct collective *c = &collectives[order[i]];
      if (c->form != PERSISTENT) continue;
      store_inputs(c);
      MPI_Start(&c->request);
      *requests_add(requests, finish, c) = c->request;
    }
    requests_complete(step, requests);
  }

  for (struct collective *c = collectives; c < collectives + count; c++) {
    if (c->form != PERSISTENT) continue;
    MPI_Request_free(&c->request);
    if (c->send_buffer) buffer_release(c->send_buffer);
    if (c->receive_buffer) buffer_release(c->receive_buffer);
  }
}
