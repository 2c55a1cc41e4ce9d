/* Ranks race to send to one root, which receives from MPI_ANY_SOURCE. Each sender's messages must keep their order. */
#include "random.h"

struct race {
  int root, count, tag; /* The tag is the one to receive with. */
  const struct element *element;
  size_t most_elements;
  struct message *messages;
};

struct receipt {
  struct block block;
  MPI_Request request;
};

/* Checks a block against the earliest message of its source that has not been seen yet. */
static void check_next(struct race *race, struct block block, const MPI_Status *status) {
  for (struct message *message = race->messages; message < race->messages + race->count; message++) {
    if (message->received.buffer || rank_of(message->comm, message->source) != status->MPI_SOURCE) continue;
    message->received = block;
    finish_receive(message, status);
    return;
  }
  fail("a message too many from %d", status->MPI_SOURCE);
}

/* Receives `count` messages with receives that are all posted first. */
static void receive_posted(struct step *step, struct race *race, int count) {
  struct receipt *receipts = NEW(step, struct receipt, count);
  for (struct receipt *receipt = receipts; receipt < receipts + count; receipt++) {
    receipt->block = draw_block(step, race->element, race->most_elements, "MPI_Irecv from any source");
    MPI_Irecv(ARGUMENTS(receipt->block), MPI_ANY_SOURCE, race->tag, step->comm.handle, &receipt->request);
  }
  for (struct receipt *receipt = receipts; receipt < receipts + count; receipt++) {
    MPI_Status status;
    MPI_Wait(&receipt->request, &status);
    check_next(race, receipt->block, &status);
  }
}

static void receive_one(struct step *step, struct race *race) {
  struct block block = draw_block(step, race->element, race->most_elements, "a receive from any source");
  MPI_Comm comm = step->comm.handle;
  MPI_Message handle;
  MPI_Status status;
  switch (below(&step->own, 4)) {
  case 0:
    MPI_Probe(MPI_ANY_SOURCE, race->tag, comm, &status);
    MPI_Recv(ARGUMENTS(block), status.MPI_SOURCE, status.MPI_TAG, comm, MPI_STATUS_IGNORE);
    break;
  case 1:
    MPI_Mprobe(MPI_ANY_SOURCE, race->tag, comm, &handle, MPI_STATUS_IGNORE);
    MPI_Mrecv(ARGUMENTS(block), &handle, &status);
    break;
  case 2: {
    /* The cancellation races with the message: either it succeeds and nothing was received, or it does not. */
    MPI_Request request;
    int cancelled;
    MPI_Irecv(ARGUMENTS(block), MPI_ANY_SOURCE, race->tag, comm, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    if (!cancelled) break;
    buffer_check(block.buffer);
  }
  /* fall through */
  default: MPI_Recv(ARGUMENTS(block), MPI_ANY_SOURCE, race->tag, comm, &status);
  }
  check_next(race, block, &status);
}

void wildcard_step(struct step *step) {
  const struct comm *comm = &step->comm;
  struct race race;
  race.root = below(&step->shared, comm->size);
  race.count = 1 + draw_size(&step->shared, 200);
  race.tag = !comm->shared && one_in(&step->shared, 2) ? MPI_ANY_TAG : step->first_tag;
  race.element = draw_element(&step->shared);
  race.most_elements = draw_count(&step->shared, race.element, step->most_bytes / race.count);
  race.messages = NEW(step, struct message, race.count);

  struct requests *requests = requests_new(step, race.count);
  size_t bsend_bytes = BSEND_BYTES_PER_STEP;
  for (struct message *message = race.messages; message < race.messages + race.count; message++) {
    *message = draw_message(step, draw_peer(&step->shared, comm, race.root), race.root, 0);
    message->element = race.element;
    message->elements = one_in(&step->shared, 2) ? race.most_elements : draw_size(&step->shared, race.most_elements);
    if (race.tag != MPI_ANY_TAG) message->tag = race.tag;
    if (message->source != comm->me) continue;

    const struct send_calls *calls = &send_calls[draw_send_mode(step, message, false, &bsend_bytes)];
    int root = rank_of(comm, race.root);
    prepare_send(step, message, calls->name);
    if (comm->me == race.root || one_in(&step->own, 2)) {
      calls->nonblocking(ARGUMENTS(message->sent), root, message->tag, comm->handle,
                         requests_add(requests, finish_send, message));
    } else {
      calls->blocking(ARGUMENTS(message->sent), root, message->tag, comm->handle);
      finish_send(message, MPI_STATUS_IGNORE);
    }
  }

  for (int left = race.count, posted; comm->me == race.root && left; left -= MAX(posted, 1)) {
    posted = one_in(&step->own, 3) ? draw_size(&step->own, left) : 0;
    if (posted) receive_posted(step, &race, posted);
    else receive_one(step, &race);
  }
  requests_complete(step, requests);
  /* No message of the next step may reach the root's wildcards. */
  if (race.tag == MPI_ANY_TAG) MPI_Barrier(comm->collective);
}
