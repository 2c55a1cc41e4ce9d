/* The collectives that combine data: with predefined operations, and with user operations on derived types. */
#include "collective.h"

#include <pthread.h>

enum pattern { REDUCE, ALLREDUCE, REDUCE_SCATTER_BLOCK, REDUCE_SCATTER, SCAN, EXSCAN };

struct reduction {
  enum pattern pattern;
  enum operation operation;
  MPI_Op handle;
  bool user_defined;
  struct type *type;
  int count, *counts;         /* The items that a rank contributes, and those that each gets of a scattered result. */
  struct block input, output; /* Either may have no buffer. */
  int first_item;             /* Where this rank's output starts in the whole result. */
  struct group contributors;
};

/* A user operation finds the model of a derived type in this attribute. */
static int model_keyval;

static void create_keyval(void) {
  MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &model_keyval, NULL);
}

static void combine_items(enum operation operation, void *in, void *inout, int count, MPI_Datatype handle) {
  if (handle == uint64_element->handle) {
    combine(operation, uint64_element, in, inout, count);
    return;
  }
  const struct type *type;
  int found;
  MPI_Type_get_attr(handle, model_keyval, &type, &found);
  if (!found) fail("a user operation got a datatype other than the caller's");
  size_t elements = count * type->elements;
  char *packed_in = allocate(elements * sizeof(uint64_t)), *packed_inout = allocate(elements * sizeof(uint64_t));
  gather(type, in, 0, elements, packed_in);
  gather(type, inout, 0, elements, packed_inout);
  combine(operation, uint64_element, packed_in, packed_inout, elements);
  scatter(type, inout, 0, elements, packed_inout);
  free(packed_in);
  free(packed_inout);
}

static void user_sum(void *in, void *inout, int *count, MPI_Datatype *type) {
  combine_items(SUM, in, inout, *count, *type);
}

static void user_compose(void *in, void *inout, int *count, MPI_Datatype *type) {
  combine_items(COMPOSE, in, inout, *count, *type);
}

static void store_inputs(struct collective *c) {
  const struct reduction *r = c->details;
  if (r->input.buffer) block_store(r->input, mix(c->key, c->step->comm.me));
}

static void expect_outputs(struct collective *c) {
  const struct reduction *r = c->details;
  if (!r->output.buffer) return;
  if (c->in_place && r->pattern != EXSCAN) block_accept(r->input);
  if (r->contributors.size == 0) {
    if (!c->in_place) block_accept(r->output);
    return;
  }

  const struct element *element = r->type->element;
  size_t elements = r->count * r->type->elements;
  int last = r->contributors.first + r->contributors.size - 1;
  char *result = payload(element, elements, mix(c->key, last));
  for (int process = last - 1; process >= r->contributors.first; process--) {
    char *contribution = payload(element, elements, mix(c->key, process));
    combine(r->operation, element, contribution, result, elements);
    free(contribution);
  }
  block_expect_bytes(r->output, block_elements(r->output), result + r->first_item * r->type->elements * element->size);
  free(result);
}

static void call(struct collective *c) {
  struct reduction *r = c->details;
  const void *in = c->send_buffer ? c->send_buffer->base : c->in_place ? MPI_IN_PLACE : NULL;
  void *out = c->receive_buffer ? c->receive_buffer->base : NULL;
  MPI_Datatype type = r->type->handle;
  switch (r->pattern) {
  case REDUCE: CALL(c, Reduce, reduce, in, out, r->count, type, r->handle, root_argument(c)); break;
  case ALLREDUCE: CALL(c, Allreduce, allreduce, in, out, r->count, type, r->handle); break;
  case REDUCE_SCATTER_BLOCK:
    CALL(c, Reduce_scatter_block, reduce_scatter_block, in, out, *r->counts, type, r->handle);
    break;
  case REDUCE_SCATTER: CALL(c, Reduce_scatter, reduce_scatter, in, out, r->counts, type, r->handle); break;
  case SCAN: CALL(c, Scan, scan, in, out, r->count, type, r->handle); break;
  case EXSCAN: CALL(c, Exscan, exscan, in, out, r->count, type, r->handle);
  }
  if (r->user_defined) MPI_Op_free(&r->handle);
}

static void draw_operands(struct step *step, struct reduction *r, size_t most_bytes) {
  struct rng *shared = &step->shared;
  r->user_defined = one_in(shared, 3);
  const struct element *element = r->user_defined ? uint64_element : draw_number(shared);
  size_t elements = draw_count(shared, element, most_bytes);
  if (r->user_defined) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_keyval);
    r->operation = one_in(shared, 4) ? SUM : COMPOSE;
    MPI_Op_create(r->operation == SUM ? user_sum : user_compose, r->operation == SUM, &r->handle);
    r->type = draw_type(step, shared, element, elements, ANY_ORDER);
    if (r->type->derived) MPI_Type_set_attr(r->type->handle, model_keyval, r->type);
  } else {
    r->operation = draw_operation(shared, element);
    r->handle = operation_handle(r->operation);
    r->type = basic_type(step, element);
  }
  r->count = elements / r->type->elements;
}

/* Shares the result out among this rank's group, and returns how many items this rank gets. */
static int draw_shares(struct step *step, struct reduction *r) {
  const struct comm *comm = &step->comm;
  int right = comm->size - comm->left, size = comm->me < comm->left ? comm->left : right,
      rank = rank_of(comm, comm->me);
  struct rng rng = {mix(draw(&step->shared), comm->me < comm->left)};
  if (r->pattern == REDUCE_SCATTER_BLOCK) r->count -= r->count % (comm->left * MAX(right, 1));
  r->counts = NEW(step, int, size);
  for (int i = 0, left = r->count; i < size; left -= r->counts[i++]) {
    int share = left / (size - i);
    if (r->pattern == REDUCE_SCATTER_BLOCK || i == size - 1) r->counts[i] = share;
    else r->counts[i] = one_in(&rng, 4) ? 0 : below(&rng, 2 * share + 1);
    if (i < rank) r->first_item += r->counts[i];
  }
  return r->counts[rank];
}

static struct block new_block(const struct collective *c, int count, const char *buffer) {
  static const char *const names[] = {"reduce",         "allreduce", "reduce_scatter_block",
                                      "reduce_scatter", "scan",      "exscan"};
  const struct reduction *r = c->details;
  const char *name =
      format(c->step, "%s by %s%s", names[r->pattern], r->user_defined ? "user " : "", operation_name(r->operation));
  return block_of(c->step, r->type, count * r->type->elements, r->type->element->alignment,
                  collective_label(c, name, buffer));
}

void draw_reduction(struct collective *c, size_t most_bytes) {
  struct step *step = c->step;
  int me = step->comm.me;
  struct reduction *r = c->details = NEW(step, struct reduction, 1);
  c->store_inputs = store_inputs;
  c->call = call;
  c->expect_outputs = expect_outputs;

  r->pattern = one_in(&step->shared, 5) ? ALLREDUCE : below(&step->shared, is_inter(&step->comm) ? SCAN : EXSCAN + 1);
  draw_operands(step, r, most_bytes);
  int output_count =
      r->pattern == REDUCE_SCATTER_BLOCK || r->pattern == REDUCE_SCATTER ? draw_shares(step, r) : r->count;
  r->contributors = r->pattern >= SCAN ? (struct group){0, me + (r->pattern == SCAN)} : peers_of(&step->comm, me);

  bool contributes = r->pattern != REDUCE || is_peer_of_root(c), receives = r->pattern != REDUCE || me == c->root;
  c->in_place &= receives;
  if (c->in_place) {
    r->input = r->output = new_block(c, r->count, "receive");
    r->output.count = output_count;
  } else {
    if (contributes) r->input = new_block(c, r->count, "send");
    if (receives) r->output = new_block(c, output_count, "receive");
    c->send_buffer = r->input.buffer;
  }
  c->receive_buffer = r->output.buffer;
}
