/* Persistent sends and receives, started several times with new data. */
#include "random.h"

enum { MOST_ROUNDS = 4, MOST_MESSAGES = 12 };

/* This rank's sends, or its receives. */
struct side {
  int count;
  struct message *messages[MOST_MESSAGES];
  MPI_Request handles[MOST_MESSAGES];
};

static MPI_Request *add(struct side *side, struct message *message) {
  side->messages[side->count] = message;
  return &side->handles[side->count++];
}

static void start(struct step *step, struct side *side, struct requests *requests, completion *done) {
  maybe_sleep(step);
  if (one_in(&step->own, 2)) MPI_Startall(side->count, side->handles);
  else
    for (int i = 0; i < side->count; i++) MPI_Start(&side->handles[i]);
  for (int i = 0; i < side->count; i++) *requests_add(requests, done, side->messages[i]) = side->handles[i];
}

void persistent_step(struct step *step) {
  const struct comm *comm = &step->comm;
  int count = between(&step->shared, 1, MOST_MESSAGES), rounds = between(&step->shared, 1, MOST_ROUNDS);
  bool ready = one_in(&step->shared, 3);
  struct message messages[MOST_MESSAGES];
  struct side sends = {0}, receives = {0};
  size_t bsend_bytes = BSEND_BYTES_PER_STEP / rounds;
  for (int i = 0; i < count; i++) {
    struct message *message = &messages[i];
    int source = below(&step->shared, comm->size), destination = draw_peer(&step->shared, comm, source);
    *message = draw_message(step, source, destination, step->most_bytes / count);
    /* MPI_Startall may start them in any order. */
    message->tag = step->first_tag + i;
    if (source == comm->me) {
      const struct send_calls *calls = &send_calls[draw_send_mode(step, message, ready, &bsend_bytes)];
      prepare_send(step, message, calls->name);
      calls->persistent(ARGUMENTS(message->sent), rank_of(comm, destination), message->tag, comm->handle,
                        add(&sends, message));
      maybe_free_type(step, message->sent.type);
    }
    if (destination == comm->me) {
      prepare_receive(step, message, "MPI_Recv_init");
      MPI_Recv_init(ARGUMENTS(message->received), rank_of(comm, source), message->tag, comm->handle,
                    add(&receives, message));
      maybe_free_type(step, message->received.type);
    }
  }

  struct requests *requests = requests_new(step, 2 * count);
  while (rounds--) {
    for (int i = 0; i < count; i++) messages[i].key = draw(&step->shared);
    for (int i = 0; i < sends.count; i++) block_store(sends.messages[i]->sent, sends.messages[i]->key);
    start(step, &receives, requests, finish_receive_round);
    if (ready) MPI_Barrier(comm->collective);
    start(step, &sends, requests, finish_send_round);
    requests_complete(step, requests);
  }
  for (int i = 0; i < sends.count; i++) {
    MPI_Request_free(&sends.handles[i]);
    buffer_release(sends.messages[i]->sent.buffer);
  }
  for (int i = 0; i < receives.count; i++) {
    MPI_Request_free(&receives.handles[i]);
    buffer_release(receives.messages[i]->received.buffer);
  }
}
