/* The one-sided accesses of an epoch, and their effect on the model.
 *
 * Accesses touch separate bytes, with two exceptions whose result the standard fixes: accumulates from one origin,
 * which keep their order, and accumulates from several with one commutative operation, if none of them fetches. */
#include "window.h"

static bool fetches(const struct access *access) { return access->kind != PUT && access->kind != ACCUMULATE; }

/* Finds bytes that no other access of the epoch touches, if there are enough. */
static bool draw_place(struct step *step, struct window *window, struct access *access, size_t most_bytes) {
  struct rng *shared = &step->shared;
  struct target *target = &window->targets[access->target];
  /* Any bytes are valid unsigned numbers, so such a window can take any data. */
  bool any_data = access->kind <= GET && window->element->class == UNSIGNED;
  const struct element *element = any_data ? draw_element(shared) : window->element;
  if (access->kind >= FETCH_AND_OP) {
    access->elements = 1;
    access->type = basic_type(step, element);
  } else {
    access->elements = draw_count(shared, element, MIN(most_bytes, (target->bytes - target->claimed) / 2));
    access->type = draw_type(step, shared, element, access->elements, ANY_ORDER);
  }

  const struct type *type = access->type;
  MPI_Aint alignment = MAX(any_data ? 1 : (int)element->alignment, target->unit);
  MPI_Aint offset = MAX((MPI_Aint)(target->claimed + draw_size(shared, 16)) - type->lb, 0);
  access->offset = (offset + alignment - 1) / alignment * alignment;
  size_t end = access->offset + type->lb + access->elements / type->elements * type->extent;
  if (end > target->bytes || (size_t)access->offset >= target->bytes) return false;
  target->claimed = end;
  return true;
}

static bool draw_access(struct step *step, struct window *window, struct access *access, size_t most_bytes) {
  struct rng *shared = &step->shared;
  *access = (struct access){.operation = REPLACE};
  access->kind = below(shared, one_in(shared, 3)                    ? GET + 1
                               : window->element->class == FLOATING ? COMPARE_AND_SWAP
                                                                    : COMPARE_AND_SWAP + 1);
  access->origin = below(shared, step->comm.size);
  access->target = below(shared, step->comm.size);
  if (access->kind >= ACCUMULATE && access->kind < COMPARE_AND_SWAP && !one_in(shared, 4))
    access->operation = draw_operation(shared, window->element);
  if (access->kind == GET || (fetches(access) && access->kind != COMPARE_AND_SWAP && one_in(shared, 5)))
    access->operation = NO_OP;
  return draw_place(step, window, access, most_bytes);
}

static void apply(struct step *step, struct window *window, struct access *access) {
  const struct element *element = access->type->element;
  size_t bytes = access->elements * element->size;
  char *place = window->targets[access->target].model + access->offset, *packed = allocate(bytes);
  access->key = draw(&step->shared);
  access->swaps = one_in(&step->shared, 2);
  gather(access->type, place, 0, access->elements, packed);
  if (access->origin == window->me) access->previous = memcpy(NEW(step, char, bytes), packed, bytes);
  if (access->operation != NO_OP && (access->kind != COMPARE_AND_SWAP || access->swaps)) {
    char *operand = payload(element, access->elements, access->key);
    if (access->operation != REPLACE) combine(access->operation, element, operand, packed, access->elements);
    scatter(access->type, place, 0, access->elements, access->operation == REPLACE ? operand : packed);
    free(operand);
  }
  free(packed);
}

/* Draws the accesses of all ranks for one epoch, applies them to the model, and returns how many there are. */
int draw_accesses(struct step *step, struct window *window, struct access *accesses) {
  struct rng *shared = &step->shared;
  for (int rank = 0; rank < step->comm.size; rank++) window->targets[rank].claimed = 0;
  int attempts = 1 + draw_size(shared, MOST_ACCESSES - 1), count = 0;
  for (int attempt = 0, repeats = 0; attempt < attempts; attempt++) {
    struct access *access = &accesses[count];
    if (count && access[-1].kind >= ACCUMULATE && repeats++ < 8 && one_in(shared, 2)) {
      *access = access[-1];
      if (access->kind == ACCUMULATE && access->operation != REPLACE) access->origin = below(shared, step->comm.size);
    } else {
      repeats = 0;
      if (!draw_access(step, window, access, 2 * step->most_bytes / attempts)) continue;
    }
    apply(step, window, access);
    count++;
  }
  return count;
}

/* Buffers for arithmetic are aligned. */
static struct block origin_block(struct step *step, const struct access *access, const char *role) {
  static const char *const names[] = {"put", "get", "accumulate", "get_accumulate", "fetch_and_op", "compare_and_swap"};
  const struct element *element = access->type->element;
  const char *label =
      format(step, "%s of %s (%s) at offset %ld of rank %d, there of type %s", role, names[access->kind],
             operation_name(access->operation), (long)access->offset, access->target, access->type->text);
  if (access->kind <= GET) return draw_block(step, element, access->elements, label);
  struct type *type =
      access->kind >= FETCH_AND_OP ? access->type : draw_type(step, &step->own, element, access->elements, ANY_ORDER);
  return block_of(step, type, access->elements, element->alignment, label);
}

static void prepare_buffers(struct step *step, struct access *access) {
  if (access->kind != GET) {
    access->operand = origin_block(step, access, "operand");
    block_store(access->operand, access->key);
  }
  if (fetches(access)) access->result = origin_block(step, access, "result");
  if (access->kind == COMPARE_AND_SWAP) {
    access->comparand = origin_block(step, access, "comparand");
    struct buffer *buffer = access->comparand.buffer;
    memcpy(buffer->model, access->previous, access->type->element->size);
    buffer->model[0] ^= !access->swaps;
    memcpy(buffer->base, buffer->model, access->type->element->size);
  }
}

/* Given `requests`, this may use the call's request form. */
void access_start(struct step *step, const struct window *window, struct access *access, struct requests *requests) {
  prepare_buffers(step, access);
  access->pending = true;
  const struct target *target = &window->targets[access->target];
  MPI_Aint displacement = MPI_Aint_add(target->address, access->offset / target->unit);
  MPI_Datatype type = access->type->handle;
  MPI_Op op = operation_handle(access->operation);
  MPI_Win win = window->handle;
  MPI_Request *request = requests && access->kind < FETCH_AND_OP && one_in(&step->own, 2)
                             ? requests_add(requests, access_finish, access)
                             : NULL;
  struct block operand = access->operand, result = access->result;
  int rank = access->target, count = access->elements / access->type->elements;
  switch (access->kind) {
  case PUT:
    if (request) MPI_Rput(ARGUMENTS(operand), rank, displacement, count, type, win, request);
    else MPI_Put(ARGUMENTS(operand), rank, displacement, count, type, win);
    break;
  case GET:
    if (request) MPI_Rget(ARGUMENTS(result), rank, displacement, count, type, win, request);
    else MPI_Get(ARGUMENTS(result), rank, displacement, count, type, win);
    break;
  case ACCUMULATE:
    if (request) MPI_Raccumulate(ARGUMENTS(operand), rank, displacement, count, type, op, win, request);
    else MPI_Accumulate(ARGUMENTS(operand), rank, displacement, count, type, op, win);
    break;
  case GET_ACCUMULATE:
    if (request)
      MPI_Rget_accumulate(ARGUMENTS(operand), ARGUMENTS(result), rank, displacement, count, type, op, win, request);
    else MPI_Get_accumulate(ARGUMENTS(operand), ARGUMENTS(result), rank, displacement, count, type, op, win);
    break;
  case FETCH_AND_OP:
    MPI_Fetch_and_op(operand.buffer->base, result.buffer->base, type, rank, displacement, op, win);
    break;
  case COMPARE_AND_SWAP:
    MPI_Compare_and_swap(operand.buffer->base, access->comparand.buffer->base, result.buffer->base, type, rank,
                         displacement, win);
  }
  if (operand.buffer) maybe_free_type(step, operand.type);
  if (result.buffer) maybe_free_type(step, result.type);
  /* An accumulate's target type may serve the next access too. */
  if (access->kind <= GET) maybe_free_type(step, access->type);
}

/* For an access that is complete at its origin. It does nothing the second time. */
void access_finish(void *argument, const MPI_Status *status __attribute__((unused))) {
  struct access *access = argument;
  if (!access->pending) return;
  access->pending = false;
  if (access->result.buffer) {
    block_expect_bytes(access->result, access->elements, access->previous);
    buffer_release(access->result.buffer);
  }
  if (access->operand.buffer) buffer_release(access->operand.buffer);
  if (access->comparand.buffer) buffer_release(access->comparand.buffer);
}
