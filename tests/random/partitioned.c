/* Partitioned messages, cut differently at their two ends. A partition is filled only just before it is marked ready.
 */
#include "random.h"

#include <sched.h>

enum { MOST_CHANNELS = 4, MOST_PARTITIONS = 16 };

struct channel {
  struct message message;
  int send_partitions, receive_partitions;
  MPI_Request send, receive;
};

static struct block draw_partitions(struct step *step, const struct message *message, int partitions,
                                    const char *call) {
  struct type *type = draw_type(step, &step->own, message->element, message->elements / partitions, ANY_ORDER);
  const char *label = message_label(step, message, format(step, "%s in %d partitions", call, partitions));
  return block_of(step, type, message->elements, 1, label);
}

static void open_channel(struct step *step, struct channel *channel) {
  const struct comm *comm = &step->comm;
  int sends = channel->send_partitions = between(&step->shared, 1, MOST_PARTITIONS);
  int receives = channel->receive_partitions =
      one_in(&step->shared, 2) ? sends : (int)between(&step->shared, 1, MOST_PARTITIONS);
  int source = below(&step->shared, comm->size), destination = draw_peer(&step->shared, comm, source);
  struct message *message = &channel->message;
  *message = draw_message(step, source, destination, step->most_bytes / 2 / (sends * receives));
  message->elements *= sends * receives;

  channel->send = channel->receive = MPI_REQUEST_NULL;
  if (source == comm->me) {
    struct block block = message->sent = draw_partitions(step, message, sends, "MPI_Psend_init");
    MPI_Psend_init(block.buffer->base, sends, block.count / sends, block.type->handle, rank_of(comm, destination),
                   message->tag, comm->handle, MPI_INFO_NULL, &channel->send);
    maybe_free_type(step, block.type);
  }
  if (destination == comm->me) {
    struct block block = message->received = draw_partitions(step, message, receives, "MPI_Precv_init");
    MPI_Precv_init(block.buffer->base, receives, block.count / receives, block.type->handle, rank_of(comm, source),
                   message->tag, comm->handle, MPI_INFO_NULL, &channel->receive);
    maybe_free_type(step, block.type);
  }
}

static void send_partitions(struct step *step, struct channel *channel) {
  const struct message *message = &channel->message;
  size_t each = message->elements / channel->send_partitions;
  char *packed = payload(message->element, message->elements, message->key);
  block_expect_bytes(message->sent, message->elements, packed);
  int *order = permutation(step, &step->own, channel->send_partitions);
  for (int left = channel->send_partitions, count; left; left -= count, order += count) {
    count = one_in(&step->own, 2) ? 1 : between(&step->own, 1, left);
    bool ascending = true;
    for (int i = 0; i < count; i++) {
      size_t first = order[i] * each;
      scatter(message->sent.type, message->sent.buffer->base, first, each, packed + first * message->element->size);
      ascending &= order[i] == order[0] + i;
    }
    maybe_sleep(step);
    if (count == 1) MPI_Pready(*order, channel->send);
    else if (ascending) MPI_Pready_range(order[0], order[count - 1], channel->send);
    else MPI_Pready_list(count, order, channel->send);
  }
  free(packed);
}

/* Checks one partition as soon as it has arrived. */
static void await_partition(struct step *step, struct channel *channel) {
  const struct message *message = &channel->message;
  int partition = below(&step->own, channel->receive_partitions);
  size_t each = message->elements / channel->receive_partitions, bytes = each * message->element->size;
  char *expected = payload(message->element, message->elements, message->key), *actual = NEW(step, char, bytes);
  for (int arrived = false; !arrived; sched_yield()) MPI_Parrived(channel->receive, partition, &arrived);
  gather(message->received.type, message->received.buffer->base, partition * each, each, actual);
  check_bytes(format(step, "partition %d of %s", partition, message->received.buffer->label), actual,
              expected + partition * bytes, bytes, 0);
  free(expected);
}

void partitioned_step(struct step *step) {
  struct channel channels[MOST_CHANNELS], *end = channels + between(&step->shared, 1, MOST_CHANNELS), *channel;
  for (channel = channels; channel < end; channel++) open_channel(step, channel);

  struct requests *requests = requests_new(step, 2 * MOST_CHANNELS);
  for (int rounds = between(&step->shared, 1, 3); rounds--;) {
    for (channel = channels; channel < end; channel++) {
      channel->message.key = draw(&step->shared);
      if (channel->receive != MPI_REQUEST_NULL) {
        MPI_Start(&channel->receive);
        *requests_add(requests, finish_receive_round, &channel->message) = channel->receive;
      }
      if (channel->send != MPI_REQUEST_NULL) {
        MPI_Start(&channel->send);
        *requests_add(requests, finish_send_round, &channel->message) = channel->send;
        send_partitions(step, channel);
      }
    }
    for (channel = channels; channel < end; channel++)
      if (channel->receive != MPI_REQUEST_NULL && one_in(&step->own, 2)) await_partition(step, channel);
    requests_complete(step, requests);
  }

  for (channel = channels; channel < end; channel++) {
    if (channel->send != MPI_REQUEST_NULL) {
      MPI_Request_free(&channel->send);
      buffer_release(channel->message.sent.buffer);
    }
    if (channel->receive != MPI_REQUEST_NULL) {
      MPI_Request_free(&channel->receive);
      buffer_release(channel->message.received.buffer);
    }
  }
}
