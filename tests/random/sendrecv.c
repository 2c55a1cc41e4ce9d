/* Each rank sends to one rank and receives from one, in a single call. Some have MPI_PROC_NULL instead. */
#include "random.h"

struct exchange {
  struct message out, in;
  bool sends, receives, replace;
};

static void finish_exchange(void *argument, const MPI_Status *status) {
  struct exchange *exchange = argument;
  struct buffer *received = exchange->in.received.buffer;
  if (exchange->receives) check_received(&exchange->in, status);
  else if (status != MPI_STATUS_IGNORE) check_equal(received->label, "the source", status->MPI_SOURCE, MPI_PROC_NULL);
  buffer_release(received);
  if (!exchange->replace) buffer_release(exchange->out.sent.buffer);
}

static struct exchange *draw_exchange(struct step *step) {
  struct exchange *exchange = NEW(step, struct exchange, 1);
  const int *destinations = permutation(step, &step->shared, step->comm.size);
  /* A rank can replace its message only with one of the same signature. */
  bool alike = one_in(&step->shared, 2);
  struct message first = draw_message(step, 0, 0, step->most_bytes);
  exchange->replace = alike && one_in(&step->own, 2);
  for (int source = 0; source < step->comm.size; source++) {
    struct message message = draw_message(step, source, destinations[source], step->most_bytes);
    bool happens = !one_in(&step->shared, 8);
    if (alike) {
      message.element = first.element;
      message.elements = first.elements;
    }
    if (message.source == step->comm.me) {
      exchange->out = message;
      exchange->sends = happens;
    }
    if (message.destination == step->comm.me) {
      exchange->in = message;
      exchange->receives = happens;
    }
  }
  return exchange;
}

static void start_exchange(struct step *step, struct exchange *exchange, struct requests *requests) {
  struct message *out = &exchange->out, *in = &exchange->in;
  bool blocking = one_in(&step->own, 2);
  const char *call = format(step, "MPI_%sendrecv%s", blocking ? "S" : "Is", exchange->replace ? "_replace" : "");
  prepare_send(step, out, call);
  if (exchange->replace) in->received = out->sent;
  else prepare_receive(step, in, call);

  int to = exchange->sends ? out->destination : MPI_PROC_NULL, from = exchange->receives ? in->source : MPI_PROC_NULL;
  MPI_Comm comm = step->comm.handle;
  maybe_sleep(step);
  if (blocking) {
    MPI_Status status;
    if (exchange->replace) MPI_Sendrecv_replace(ARGUMENTS(out->sent), to, out->tag, from, in->tag, comm, &status);
    else MPI_Sendrecv(ARGUMENTS(out->sent), to, out->tag, ARGUMENTS(in->received), from, in->tag, comm, &status);
    finish_exchange(exchange, &status);
  } else {
    MPI_Request *request = requests_add(requests, finish_exchange, exchange);
    if (exchange->replace) MPI_Isendrecv_replace(ARGUMENTS(out->sent), to, out->tag, from, in->tag, comm, request);
    else MPI_Isendrecv(ARGUMENTS(out->sent), to, out->tag, ARGUMENTS(in->received), from, in->tag, comm, request);
    maybe_free_type(step, out->sent.type);
    maybe_free_type(step, in->received.type);
  }
}

void sendrecv_step(struct step *step) {
  int rounds = between(&step->shared, 1, 4);
  struct requests *requests = requests_new(step, rounds);
  while (rounds--) start_exchange(step, draw_exchange(step), requests);
  requests_complete(step, requests);
}
