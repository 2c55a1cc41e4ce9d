/* The collectives that only move data. Each is a list of parts that this rank sends, and one of parts that it receives.
 */
#include "collective.h"

enum pattern { BCAST, GATHER, SCATTER, ALLGATHER, ALLTOALL, NEIGHBOR_ALLGATHER, NEIGHBOR_ALLTOALL };
enum shape { PLAIN, V, W };

struct part {
  int from, slot; /* These name the payload: the sending process, and which of its blocks. */
  size_t elements;
  struct block block;
};

/* The arguments for one buffer. A side that the standard ignores on this rank is null pointers and handles. */
struct side {
  int part_count;
  struct part *parts;
  void *base;
  int count, *counts, *displacements;
  MPI_Datatype type, *types;
  MPI_Aint *offsets;
};

struct movement {
  enum pattern pattern;
  enum shape shape;
  const struct element *element;
  size_t granule, most_granules; /* A part is a whole number of granules, of so many elements each. */
  uint64_t size_key;
  struct side send, receive;
};

static void add_part(const struct collective *c, struct side *side, int from, int slot) {
  const struct movement *m = c->details;
  /* In place, what a rank sends to another is as long as what it receives from it. */
  bool symmetric = m->pattern == ALLTOALL && c->in_place;
  struct rng rng = {symmetric ? mix(mix(m->size_key, MIN(from, slot)), MAX(from, slot))
                              : mix(mix(m->size_key, from), slot)};
  size_t granules = m->shape == PLAIN ? 1 : one_in(&rng, 4) ? 0 : below(&rng, m->most_granules + 1);
  side->parts[side->part_count++] = (struct part){from, slot, .elements = granules * m->granule};
}

static void list_parts(const struct collective *c, const struct topology *topology) {
  struct movement *m = c->details;
  const struct comm *comm = &c->step->comm;
  struct group peers = peers_of(comm, comm->me);
  int me = comm->me, end = peers.first + peers.size;
  bool root = me == c->root;
  switch (m->pattern) {
  case BCAST:
    if (root || is_peer_of_root(c)) add_part(c, root ? &m->send : &m->receive, c->root, 0);
    break;
  case GATHER:
  case ALLGATHER:
    if (m->pattern == ALLGATHER || is_peer_of_root(c)) add_part(c, &m->send, me, 0);
    for (int peer = peers.first; (m->pattern == ALLGATHER || root) && peer < end; peer++)
      add_part(c, &m->receive, peer, 0);
    break;
  case SCATTER:
    for (int peer = peers.first; root && peer < end; peer++) add_part(c, &m->send, me, peer);
    if (is_peer_of_root(c) && !c->in_place) add_part(c, &m->receive, c->root, me);
    break;
  case ALLTOALL:
    for (int peer = peers.first; peer < end; peer++) {
      add_part(c, &m->send, me, peer);
      add_part(c, &m->receive, peer, me);
    }
    break;
  case NEIGHBOR_ALLGATHER:
    add_part(c, &m->send, me, 0);
    for (int i = 0; i < topology->in_count; i++) add_part(c, &m->receive, topology->in[i].rank, 0);
    break;
  case NEIGHBOR_ALLTOALL:
    for (int i = 0; i < topology->out_count; i++) add_part(c, &m->send, me, topology->out[i].slot);
    for (int i = 0; i < topology->in_count; i++) add_part(c, &m->receive, topology->in[i].rank, topology->in[i].slot);
  }
}

/* Gives the parts their types and places in a new buffer. Unless the shape is plain, they are shuffled and spaced. */
static struct buffer *lay_out(const struct collective *c, struct side *side, const char *label) {
  const struct movement *m = c->details;
  struct step *step = c->step;
  int count = side->part_count;
  side->counts = NEW(step, int, count);
  side->displacements = NEW(step, int, count);
  side->types = NEW(step, MPI_Datatype, count);
  side->offsets = NEW(step, MPI_Aint, count);

  struct type *type = draw_type(step, &step->own, m->element, m->granule, ANY_ORDER);
  const int *order = permutation(step, &step->own, count);
  bool spaced = m->shape != PLAIN && (count > 1 || m->shape == W);
  MPI_Aint low = type->lb, end = low;
  for (int i = 0; i < count; i++) {
    int index = spaced ? order[i] : i;
    struct part *part = &side->parts[index];
    if (m->shape == W) {
      type = draw_type(step, &step->own, m->element, part->elements, ANY_ORDER);
      end = MAX(end, type->lb) + below(&step->own, 32);
    } else if (spaced) {
      end += below(&step->own, 2) * type->extent;
    }
    part->block = (struct block){NULL, type, part->elements / type->elements, end - type->lb};
    end += part->block.count * type->extent;
    side->counts[index] = side->count = part->block.count;
    side->types[index] = type->handle;
    side->offsets[index] = part->block.offset;
    side->displacements[index] = m->shape == W ? part->block.offset : part->block.offset / type->extent;
  }
  side->type = type->handle;

  label = format(step, "%s, %d parts, the last as %d x %s", label, count, side->count, type->text);
  struct buffer *buffer = buffer_new(step, low, end, 1, label);
  for (int i = 0; i < count; i++) side->parts[i].block.buffer = buffer;
  side->base = buffer->base;
  return buffer;
}

static uint64_t key_of(const struct collective *c, const struct part *part) {
  return mix(mix(c->key, part->from), part->slot);
}

static void store_inputs(struct collective *c) {
  const struct movement *m = c->details;
  for (const struct part *part = m->send.parts; part < m->send.parts + m->send.part_count; part++)
    block_store(part->block, key_of(c, part));
}

static void expect_outputs(struct collective *c) {
  const struct movement *m = c->details;
  for (const struct part *part = m->receive.parts; part < m->receive.parts + m->receive.part_count; part++)
    if (part->from != MPI_PROC_NULL) block_expect(part->block, part->elements, key_of(c, part));
}

#define PLAIN_SIDE(side) (side)->base, (side)->count, (side)->type
#define V_SIDE(side) (side)->base, (side)->counts, (side)->displacements, (side)->type
#define W_SIDE(side, places) (side)->base, (side)->counts, (side)->places, (side)->types

static void call(struct collective *c) {
  const struct movement *m = c->details;
  const struct side *s = &m->send, *r = &m->receive;
  int root = root_argument(c);
  switch (m->pattern) {
  case BCAST: CALL(c, Bcast, bcast, PLAIN_SIDE(s->part_count ? s : r), root); break;
  case GATHER:
    if (m->shape == PLAIN) CALL(c, Gather, gather, PLAIN_SIDE(s), PLAIN_SIDE(r), root);
    else CALL(c, Gatherv, gatherv, PLAIN_SIDE(s), V_SIDE(r), root);
    break;
  case SCATTER:
    if (m->shape == PLAIN) CALL(c, Scatter, scatter, PLAIN_SIDE(s), PLAIN_SIDE(r), root);
    else CALL(c, Scatterv, scatterv, V_SIDE(s), PLAIN_SIDE(r), root);
    break;
  case ALLGATHER:
    if (m->shape == PLAIN) CALL(c, Allgather, allgather, PLAIN_SIDE(s), PLAIN_SIDE(r));
    else CALL(c, Allgatherv, allgatherv, PLAIN_SIDE(s), V_SIDE(r));
    break;
  case ALLTOALL:
    if (m->shape == PLAIN) CALL(c, Alltoall, alltoall, PLAIN_SIDE(s), PLAIN_SIDE(r));
    else if (m->shape == V) CALL(c, Alltoallv, alltoallv, V_SIDE(s), V_SIDE(r));
    else CALL(c, Alltoallw, alltoallw, W_SIDE(s, displacements), W_SIDE(r, displacements));
    break;
  case NEIGHBOR_ALLGATHER:
    if (m->shape == PLAIN) CALL(c, Neighbor_allgather, neighbor_allgather, PLAIN_SIDE(s), PLAIN_SIDE(r));
    else CALL(c, Neighbor_allgatherv, neighbor_allgatherv, PLAIN_SIDE(s), V_SIDE(r));
    break;
  case NEIGHBOR_ALLTOALL:
    if (m->shape == PLAIN) CALL(c, Neighbor_alltoall, neighbor_alltoall, PLAIN_SIDE(s), PLAIN_SIDE(r));
    else if (m->shape == V) CALL(c, Neighbor_alltoallv, neighbor_alltoallv, V_SIDE(s), V_SIDE(r));
    else CALL(c, Neighbor_alltoallw, neighbor_alltoallw, W_SIDE(s, offsets), W_SIDE(r, offsets));
  }
  for (int i = 0; i < s->part_count; i++) maybe_free_type(c->step, s->parts[i].block.type);
  for (int i = 0; i < r->part_count; i++) maybe_free_type(c->step, r->parts[i].block.type);
}

void draw_movement(struct collective *c, const struct topology *topology, size_t most_bytes) {
  static const char *const names[] = {
      "bcast", "gather", "scatter", "allgather", "alltoall", "neighbor_allgather", "neighbor_alltoall"};
  struct step *step = c->step;
  struct rng *shared = &step->shared;
  struct movement *m = c->details = NEW(step, struct movement, 1);
  c->store_inputs = store_inputs;
  c->call = call;
  c->expect_outputs = expect_outputs;

  m->pattern = topology && !one_in(shared, 4) ? between(shared, NEIGHBOR_ALLGATHER, NEIGHBOR_ALLTOALL)
                                              : below(shared, ALLTOALL + 1);
  m->shape = m->pattern == BCAST
                 ? PLAIN
                 : below(shared, m->pattern == ALLTOALL || m->pattern == NEIGHBOR_ALLTOALL ? W + 1 : V + 1);
  m->element = draw_element(shared);
  m->size_key = draw(shared);
  size_t elements = draw_count(shared, m->element, m->pattern == BCAST ? most_bytes : most_bytes / step->comm.size);
  m->granule = m->shape == PLAIN ? elements : draw_divisor(shared, elements);
  m->most_granules = elements / MAX(m->granule, 1);

  bool rooted = m->pattern == GATHER || m->pattern == SCATTER, neighborhood = m->pattern >= NEIGHBOR_ALLGATHER;
  c->in_place &= rooted ? c->root == step->comm.me : m->pattern != BCAST && !neighborhood;
  int most_parts = neighborhood ? 1 + MAX(topology->in_count, topology->out_count) : step->comm.size;
  m->send = (struct side){.parts = NEW(step, struct part, most_parts), .type = MPI_DATATYPE_NULL};
  m->receive = (struct side){.parts = NEW(step, struct part, most_parts), .type = MPI_DATATYPE_NULL};
  list_parts(c, topology);

  const char *name = format(step, "%s%s", names[m->pattern], (const char *[]){"", "v", "w"}[m->shape]);
  if (m->receive.part_count || neighborhood)
    c->receive_buffer = lay_out(c, &m->receive, collective_label(c, name, "receive"));
  if (c->in_place && m->pattern != SCATTER) {
    m->send.base = MPI_IN_PLACE;
    for (int i = 0; i < m->send.part_count; i++)
      m->send.parts[i].block = m->receive.parts[m->pattern == ALLTOALL ? i : step->comm.me].block;
  } else if (m->send.part_count || neighborhood) {
    c->send_buffer = lay_out(c, &m->send, collective_label(c, name, "send"));
  }
  if (c->in_place && m->pattern == SCATTER) m->receive.base = MPI_IN_PLACE;
  /* A bystander in the root's group has no buffer, but the standard does not say that its type is ignored. */
  if (m->pattern == BCAST && !c->send_buffer && !c->receive_buffer) m->receive.type = MPI_BYTE;
}
