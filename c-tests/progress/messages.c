/* ranks: 2 3; env: LEVEL=single; env: LEVEL=multiple; only: volley */
/* Sends and receives of every kind and shape finish while their owner, which talks to every rank, is outside MPI. */
#include "progress.h"

enum { LARGE = 300007, MOST_MESSAGES = 3000, MOST_RANKS = 3 };

enum call {
  IRECV, RECV_INIT, IMRECV, PRECV, ISEND, ISSEND, IBSEND, BSEND, SEND_INIT, PSEND, ISENDRECV, ISENDRECV_REPLACE, CALLS
};
static const char *names[CALLS] = {"irecv", "recv_init", "imrecv",    "precv", "isend",     "issend",
                                   "ibsend", "bsend",    "send_init", "psend", "isendrecv", "isendrecv_replace"};

/* Many messages are more than the receive queues hold. In a partitioned call each is a partition. */
static const struct shape {
  const char *name;
  int messages, words, owner_stride, other_stride;
} shapes[] = {
    {"small", 1, 1, 1, 1},
    {"large", 1, LARGE, 1, 1},
    {"strided_owner", 1, LARGE, 2, 1},
    {"strided_other", 1, LARGE, 1, 2},
    {"strided_both", 1, LARGE, 2, 3},
    {"many_medium", 400, 1500, 1, 1},
    {"many_small", MOST_MESSAGES, 12, 1, 1},
};

static MPI_Request requests[MOST_RANKS * MOST_MESSAGES];
static int started;

static int owner_sends(enum call call) { return call >= ISEND; }
static int owner_receives(enum call call) { return call < ISEND || call >= ISENDRECV; }

static void start_message(enum call call, long *out, long *in, int count, MPI_Datatype type, int peer) {
  MPI_Request *request = &requests[started++];
  MPI_Message message;
  *request = MPI_REQUEST_NULL;
  if (call == IRECV) MPI_Irecv(in, count, type, peer, 0, WORLD, request);
  if (call == RECV_INIT) MPI_Recv_init(in, count, type, peer, 0, WORLD, request), MPI_Start(request);
  if (call == IMRECV) MPI_Mprobe(peer, 0, WORLD, &message, MPI_STATUS_IGNORE);
  if (call == IMRECV) MPI_Imrecv(in, count, type, &message, request);
  if (call == ISEND) MPI_Isend(out, count, type, peer, 0, WORLD, request);
  if (call == ISSEND) MPI_Issend(out, count, type, peer, 0, WORLD, request);
  if (call == IBSEND) MPI_Ibsend(out, count, type, peer, 0, WORLD, request);
  if (call == BSEND) MPI_Bsend(out, count, type, peer, 0, WORLD);
  if (call == SEND_INIT) MPI_Send_init(out, count, type, peer, 0, WORLD, request), MPI_Start(request);
  if (call == ISENDRECV) MPI_Isendrecv(out, count, type, peer, 0, in, count, type, peer, 0, WORLD, request);
  if (call == ISENDRECV_REPLACE) MPI_Isendrecv_replace(in, count, type, peer, 0, peer, 0, WORLD, request);
}

/* The blocking counterpart of the owner's call. A lone word goes synchronously, or its send would end by itself. */
static void answer(enum call call, long *out, long *in, int count, MPI_Datatype type) {
  if (!owner_sends(call)) (count == 1 ? MPI_Ssend : MPI_Send)(out, count, type, owner, 0, WORLD);
  else if (!owner_receives(call)) MPI_Recv(in, count, type, owner, 0, WORLD, MPI_STATUS_IGNORE);
  else MPI_Sendrecv(out, count, type, owner, 0, in, count, type, owner, 0, WORLD, MPI_STATUS_IGNORE);
}

static void start_partitions(int sends, long *out, long *in, const struct shape *shape, MPI_Datatype type, int peer) {
  MPI_Request *request = &requests[started++];
  if (sends) MPI_Psend_init(out, shape->messages, shape->words, type, peer, 0, WORLD, MPI_INFO_NULL, request);
  else MPI_Precv_init(in, shape->messages, shape->words, type, peer, 0, WORLD, MPI_INFO_NULL, request);
  MPI_Start(request);
  if (sends) MPI_Pready_range(0, shape->messages - 1, *request);
}

static int is_peer(int other) { return (rank == owner) != (other == owner); }

static void run(enum call call, const struct shape *shape) {
  int stride = rank == owner ? shape->owner_stride : shape->other_stride;
  int receives = rank == owner ? owner_receives(call) : owner_sends(call);
  long words = (long)shape->messages * shape->words, *out[MOST_RANKS], *in[MOST_RANKS];
  MPI_Datatype type = stride == 1 ? MPI_LONG : spaced(stride);
  for (int peer = 0; peer < size; peer++) {
    out[peer] = filled(rank, peer, words, stride);
    in[peer] = call == ISENDRECV_REPLACE ? filled(rank, peer, words, stride) : blank(words * stride);
  }
  int room = size * (words * sizeof(long) + shape->messages * MPI_BSEND_OVERHEAD);
  void *attached = malloc(room);
  MPI_Buffer_attach(attached, room);

  begin_step();
  started = 0;
  for (int peer = 0; peer < size; peer++) {
    if (!is_peer(peer)) continue;
    if (call == PRECV || call == PSEND) {
      start_partitions(!receives, out[peer], in[peer], shape, type, peer);
      continue;
    }
    for (long at = 0; at < words * stride; at += shape->words * stride) {
      if (rank == owner) start_message(call, out[peer] + at, in[peer] + at, shape->words, type, peer);
      else answer(call, out[peer] + at, in[peer] + at, shape->words, type);
    }
  }
  end_step(started, requests);

  MPI_Buffer_detach(&attached, &room);
  free(attached);
  for (int r = 0; r < started; r++)
    if (requests[r] != MPI_REQUEST_NULL) MPI_Request_free(&requests[r]);
  for (int peer = 0; peer < size; peer++) {
    if (receives && is_peer(peer)) EXPECT(holds(in[peer], peer, rank, words, stride));
    free(out[peer]), free(in[peer]);
  }
  if (stride != 1) MPI_Type_free(&type);
}

int main(void) {
  start_job();
  CHECK(size <= MOST_RANKS);
  for (enum call call = 0; call < CALLS; call++)
    for (int s = 0; s < LENGTH(shapes); s++)
      /* A probe returns only when the other rank has sent. */
      for (order = call == IMRECV ? OTHERS_FIRST : OWNER_FIRST; order < ORDERS; order++)
        if (picked("%s/%s", names[call], shapes[s].name)) run(call, &shapes[s]);
  return end_job();
}
