/* Sends and receives of every form, in an order in which each receive can match only one message.
 *
 * All ranks walk through one list of sends, receives and barriers, and each makes its own calls. A call may block only
 * if its counterpart comes earlier in the list, or comes next and is another rank's, so no deadlock is possible. */
#include "random.h"

#include <sched.h>

struct transfer {
  struct message message;
  bool matched, any_source, any_tag;
  int send_time, receive_time; /* Places in the list of events. */
  bool request_freed;
  MPI_Request persistent_send, persistent_receive;
};

struct event {
  enum { SEND, RECEIVE, BARRIER } kind;
  struct transfer *transfer;
};

struct plan {
  int count, event_count;
  struct transfer *transfers; /* In the order of their sends. */
  struct event *events;
  bool ends_with_barrier;
  struct requests *requests;
  size_t bsend_bytes;
};

static void draw_transfers(struct step *step, struct plan *plan) {
  bool burst = one_in(&step->shared, 8), one_pair = one_in(&step->shared, 3);
  plan->count = 1 + draw_size(&step->shared, burst ? 2000 : 24);
  plan->transfers = NEW(step, struct transfer, plan->count);
  size_t most_bytes = MIN(step->most_bytes, 4 * step->most_bytes / plan->count);
  for (int i = 0, source = 0, destination = 0; i < plan->count; i++) {
    if (i == 0 || !one_pair) {
      source = below(&step->shared, step->comm.size);
      destination = draw_peer(&step->shared, &step->comm, source);
    }
    plan->transfers[i].message = draw_message(step, source, destination, most_bytes);
    plan->transfers[i].persistent_send = plan->transfers[i].persistent_receive = MPI_REQUEST_NULL;
  }
}

/* Draws a receive for the envelope of `wanted`, and returns the transfer that it gets: the first one that matches. */
static struct transfer *match(struct step *step, struct plan *plan, const struct message *wanted) {
  bool any_tag = !step->comm.shared && one_in(&step->shared, 4);
  /* Without a barrier, MPI_ANY_SOURCE with MPI_ANY_TAG could take a message of the next step. */
  bool any_source = (!any_tag || plan->ends_with_barrier) && one_in(&step->shared, 3);
  struct transfer *first = NULL;
  for (struct transfer *t = plan->transfers; t < plan->transfers + plan->count && (!first || any_source); t++) {
    if (t->matched || t->message.destination != wanted->destination) continue;
    if (!any_tag && t->message.tag != wanted->tag) continue;
    if (t->message.source != wanted->source) any_source = false;
    else if (!first) first = t;
  }
  first->matched = true;
  first->any_source = any_source;
  first->any_tag = any_tag;
  return first;
}

static void draw_events(struct step *step, struct plan *plan) {
  const int *order = permutation(step, &step->shared, plan->count);
  /* At 0 all receives come first, and at 4 all sends. */
  size_t send_bias = below(&step->shared, 5);
  int barrier_time = one_in(&step->shared, 2) ? plan->count : -1;
  plan->events = NEW(step, struct event, 2 * plan->count + 1);
  for (int sends = 0, receives = 0, next = 0; sends + receives < 2 * plan->count; plan->event_count++) {
    struct event *event = &plan->events[plan->event_count];
    if (plan->event_count == barrier_time) {
      event->kind = BARRIER;
    } else if (receives == plan->count || (sends < plan->count && below(&step->shared, 4) < send_bias)) {
      *event = (struct event){SEND, &plan->transfers[sends++]};
      event->transfer->send_time = plan->event_count;
    } else {
      while (plan->transfers[order[next]].matched) next++;
      *event = (struct event){RECEIVE, match(step, plan, &plan->transfers[order[next]].message)};
      event->transfer->receive_time = plan->event_count;
      receives++;
    }
  }
}

static bool may_block(const struct message *message, int time, int counterpart_time) {
  return counterpart_time < time || (counterpart_time == time + 1 && message->source != message->destination);
}

static void start_send(struct step *step, struct plan *plan, struct transfer *transfer, bool ready) {
  enum { NONBLOCKING, PERSISTENT, FREED, BLOCKING };
  static const char *const names[] = {"nonblocking", "persistent", "freed", "blocking"};
  struct message *message = &transfer->message;
  enum send_mode mode = draw_send_mode(step, message, ready, &plan->bsend_bytes);
  size_t form = one_in(&step->own, 2) ? NONBLOCKING : below(&step->own, plan->ends_with_barrier ? BLOCKING : FREED);
  if ((mode == BUFFERED || may_block(message, transfer->send_time, transfer->receive_time)) && one_in(&step->own, 2))
    form = BLOCKING;

  const struct send_calls *calls = &send_calls[mode];
  int rank = rank_of(&step->comm, message->destination);
  MPI_Comm comm = step->comm.handle;
  MPI_Request request;
  prepare_send(step, message, format(step, "%s %s", names[form], calls->name));
  if (form == BLOCKING) {
    calls->blocking(ARGUMENTS(message->sent), rank, message->tag, comm);
    finish_send(message, MPI_STATUS_IGNORE);
    return;
  }
  (form == PERSISTENT ? calls->persistent : calls->nonblocking)(ARGUMENTS(message->sent), rank, message->tag, comm,
                                                                &request);
  maybe_free_type(step, message->sent.type);
  if (form == PERSISTENT) {
    MPI_Start(&request);
    transfer->persistent_send = request;
  }
  transfer->request_freed = form == FREED;
  if (form == FREED) MPI_Request_free(&request);
  else *requests_add(plan->requests, finish_send, message) = request;
}

/* A matched probe sets `handle`. */
static void probe(struct step *step, const struct message *message, int source, int tag, MPI_Message *handle) {
  MPI_Comm comm = step->comm.handle;
  MPI_Status status;
  if (one_in(&step->own, 2)) {
    if (handle) MPI_Mprobe(source, tag, comm, handle, &status);
    else MPI_Probe(source, tag, comm, &status);
  } else {
    for (int found = false; !found; sched_yield()) {
      if (handle) MPI_Improbe(source, tag, comm, &found, handle, &status);
      else MPI_Iprobe(source, tag, comm, &found, &status);
    }
  }
  check_envelope(message, &status);
}

static void start_receive(struct step *step, struct plan *plan, struct transfer *transfer) {
  enum { IRECV, RECV_INIT, RECV, MRECV, IMRECV };
  static const char *const names[] = {"MPI_Irecv", "MPI_Recv_init", "MPI_Recv", "MPI_Mrecv", "MPI_Imrecv"};
  struct message *message = &transfer->message;
  bool block = may_block(message, transfer->receive_time, transfer->send_time);
  size_t form = one_in(&step->own, 3) ? (block ? RECV : IRECV) : below(&step->own, block ? IMRECV + 1 : RECV);

  int source = transfer->any_source ? MPI_ANY_SOURCE : rank_of(&step->comm, message->source);
  int tag = transfer->any_tag ? MPI_ANY_TAG : message->tag;
  MPI_Comm comm = step->comm.handle;
  MPI_Message handle;
  MPI_Request request;
  MPI_Status status;
  prepare_receive(step, message, format(step, "%s(%d, %d)", names[form], source, tag));
  if (block && one_in(&step->own, 4)) probe(step, message, source, tag, NULL);
  if (form == MRECV || form == IMRECV) probe(step, message, source, tag, &handle);
  switch (form) {
  case RECV: MPI_Recv(ARGUMENTS(message->received), source, tag, comm, &status); break;
  case MRECV: MPI_Mrecv(ARGUMENTS(message->received), &handle, &status); break;
  case IRECV: MPI_Irecv(ARGUMENTS(message->received), source, tag, comm, &request); break;
  case IMRECV: MPI_Imrecv(ARGUMENTS(message->received), &handle, &request); break;
  default:
    MPI_Recv_init(ARGUMENTS(message->received), source, tag, comm, &request);
    MPI_Start(&request);
    transfer->persistent_receive = request;
  }
  maybe_free_type(step, message->received.type);
  if (form == RECV || form == MRECV) finish_receive(message, &status);
  else *requests_add(plan->requests, finish_receive, message) = request;
}

static void finish_cancelled(void *buffer, const MPI_Status *status) {
  int cancelled = true;
  if (status != MPI_STATUS_IGNORE) MPI_Test_cancelled(status, &cancelled);
  check_equal("a cancelled receive", "MPI_Test_cancelled", cancelled, true);
  buffer_release(buffer);
}

/* Posts a receive with a tag that no message has. */
static MPI_Request *post_unmatched(struct step *step, struct plan *plan) {
  const struct element *element = draw_element(&step->own);
  struct block block = draw_block(step, element, draw_count(&step->own, element, 1 << 16), "a cancelled receive");
  int source =
      one_in(&step->own, 2) ? MPI_ANY_SOURCE : rank_of(&step->comm, draw_peer(&step->own, &step->comm, step->comm.me));
  MPI_Request *request = requests_add(plan->requests, finish_cancelled, block.buffer);
  MPI_Irecv(ARGUMENTS(block), source, step->first_tag + TAGS_PER_STEP - 1, step->comm.handle, request);
  return request;
}

void matching_step(struct step *step) {
  struct plan plan = {.ends_with_barrier = one_in(&step->shared, 2), .bsend_bytes = BSEND_BYTES_PER_STEP};
  /* Sometimes the messages travel on a duplicate that is freed before they are complete. */
  bool frees_comm = one_in(&step->shared, 6);
  if (frees_comm) MPI_Comm_dup(step->comm.collective, &step->comm.handle);
  draw_transfers(step, &plan);
  draw_events(step, &plan);
  plan.requests = requests_new(step, 2 * plan.count + 1);

  MPI_Request *unmatched = one_in(&step->own, 4) ? post_unmatched(step, &plan) : NULL;
  for (int time = 0, barrier_time = -1; time < plan.event_count; time++) {
    struct transfer *transfer = plan.events[time].transfer;
    if (below(&step->own, plan.count) < 2) maybe_sleep(step);
    switch (plan.events[time].kind) {
    case SEND:
      if (transfer->message.source == step->comm.me)
        start_send(step, &plan, transfer, transfer->receive_time < barrier_time);
      break;
    case RECEIVE:
      if (transfer->message.destination == step->comm.me) start_receive(step, &plan, transfer);
      break;
    case BARRIER: MPI_Barrier(step->comm.collective); barrier_time = time;
    }
  }
  if (unmatched) MPI_Cancel(unmatched);
  if (frees_comm) MPI_Comm_free(&step->comm.handle);
  requests_complete(step, plan.requests);

  /* The barrier also tells a sender that the messages whose requests it freed have arrived. */
  if (plan.ends_with_barrier) MPI_Barrier(step->comm.collective);
  for (struct transfer *transfer = plan.transfers; transfer < plan.transfers + plan.count; transfer++) {
    if (transfer->request_freed) finish_send(&transfer->message, MPI_STATUS_IGNORE);
    if (transfer->persistent_send != MPI_REQUEST_NULL) MPI_Request_free(&transfer->persistent_send);
    if (transfer->persistent_receive != MPI_REQUEST_NULL) MPI_Request_free(&transfer->persistent_receive);
  }
}
