/* One message between two processes: its buffers, and the checks at its two ends. */
#include "random.h"

const struct send_calls send_calls[] = {
    [STANDARD] = {"send", MPI_Send, MPI_Isend, MPI_Send_init},
    [SYNCHRONOUS] = {"ssend", MPI_Ssend, MPI_Issend, MPI_Ssend_init},
    [BUFFERED] = {"bsend", MPI_Bsend, MPI_Ibsend, MPI_Bsend_init},
    [READY] = {"rsend", MPI_Rsend, MPI_Irsend, MPI_Rsend_init},
};

/* Tags are few, so that messages often share one. */
struct message draw_message(struct step *step, int source, int destination, size_t most_bytes) {
  struct message message = {.source = source, .destination = destination, .comm = &step->comm};
  message.tag = step->first_tag + draw_size(&step->shared, 7);
  message.element = draw_element(&step->shared);
  message.elements = draw_count(&step->shared, message.element, most_bytes);
  message.key = draw(&step->shared);
  return message;
}

/* `ready` says that the receive is known to be posted. A buffered send takes its room out of `bsend_bytes`. */
enum send_mode draw_send_mode(struct step *step, const struct message *message, bool ready, size_t *bsend_bytes) {
  if (ready && one_in(&step->own, 2)) return READY;
  enum send_mode mode = one_in(&step->own, 2) ? STANDARD : between(&step->own, SYNCHRONOUS, BUFFERED);
  if (mode != BUFFERED) return mode;
  size_t bytes = message->elements * message->element->size + MPI_BSEND_OVERHEAD;
  if (bytes > *bsend_bytes) return STANDARD;
  *bsend_bytes -= bytes;
  return BUFFERED;
}

char *message_label(struct step *step, const struct message *message, const char *call) {
  return format(step, "%s of %zu x %s from %d to %d with tag %d", call, message->elements, message->element->name,
                rank_of(message->comm, message->source), rank_of(message->comm, message->destination), message->tag);
}

void prepare_send(struct step *step, struct message *message, const char *call) {
  message->sent = draw_block(step, message->element, message->elements, message_label(step, message, call));
  block_store(message->sent, message->key);
}

/* The buffer may have room for more than the message. */
void prepare_receive(struct step *step, struct message *message, const char *call) {
  size_t room = message->elements + (one_in(&step->own, 3) ? draw_size(&step->own, message->elements + 64) : 0);
  message->received = draw_block(step, message->element, room, message_label(step, message, call));
}

void check_envelope(const struct message *message, const MPI_Status *status) {
  if (status == MPI_STATUS_IGNORE) return;
  const char *label = message->received.buffer->label;
  check_equal(label, "the source", status->MPI_SOURCE, rank_of(message->comm, message->source));
  check_equal(label, "the tag", status->MPI_TAG, message->tag);
  block_check_count(message->received, status, message->elements);
}

void check_received(const struct message *message, const MPI_Status *status) {
  check_envelope(message, status);
  block_expect(message->received, message->elements, message->key);
  buffer_check(message->received.buffer);
}

void finish_send(void *argument, const MPI_Status *status __attribute__((unused))) {
  struct message *message = argument;
  buffer_release(message->sent.buffer);
}

void finish_receive(void *argument, const MPI_Status *status) {
  struct message *message = argument;
  check_received(message, status);
  buffer_release(message->received.buffer);
}

/* These two keep the buffer, for a request that will be started again. */

void finish_send_round(void *argument, const MPI_Status *status __attribute__((unused))) {
  struct message *message = argument;
  buffer_check(message->sent.buffer);
  block_store(message->sent, ~message->key);
}

void finish_receive_round(void *message, const MPI_Status *status) { check_received(message, status); }
