/* Makes, fills, checks and frees windows of all four flavours. */
#include "window.h"

/* Draws the sizes. The window can then be opened and closed several times. */
struct window *draw_window(struct step *step) {
  struct rng *shared = &step->shared;
  struct window *window = NEW(step, struct window, 1);
  window->me = step->comm.me;
  window->flavor = below(shared, DYNAMIC + 1);
  window->element = draw_number(shared);
  window->targets = NEW(step, struct target, step->comm.size);
  size_t most_bytes = step->most_bytes / step->comm.size;
  for (struct target *target = window->targets; target < window->targets + step->comm.size; target++) {
    target->bytes = (one_in(shared, 2) ? below(shared, most_bytes) : draw_size(shared, most_bytes)) / 8 * 8;
    target->unit = window->flavor == DYNAMIC || one_in(shared, 2) ? 1 : 1 << below(shared, 4);
    target->model = NEW(step, char, target->bytes);
  }

  /* Shared memory needs all ranks on one node. */
  if (window->flavor == SHARED) {
    MPI_Comm node;
    int size;
    MPI_Comm_split_type(step->comm.handle, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &size);
    MPI_Comm_free(&node);
    if (size < step->comm.size) window->flavor = ALLOCATED;
  }
  return window;
}

static void attach(struct step *step, struct window *window) {
  MPI_Aint address, *addresses = NEW(step, MPI_Aint, step->comm.size);
  MPI_Win_attach(window->handle, window->buffer->base, window->targets[step->comm.me].bytes);
  MPI_Get_address(window->buffer->base, &address);
  MPI_Allgather(&address, 1, MPI_AINT, addresses, 1, MPI_AINT, step->comm.handle);
  for (int rank = 0; rank < step->comm.size; rank++) window->targets[rank].address = addresses[rank];
}

void window_open(struct step *step, struct window *window) {
  static const char *const flavors[] = {"created", "allocated", "shared", "dynamic"};
  const struct target *own = &window->targets[step->comm.me];
  const char *label = format(step, "%s window of %zu bytes", flavors[window->flavor], own->bytes);
  MPI_Comm comm = step->comm.handle;
  if (window->flavor == ALLOCATED || window->flavor == SHARED) {
    char *base;
    (window->flavor == SHARED ? MPI_Win_allocate_shared : MPI_Win_allocate)(own->bytes, own->unit, MPI_INFO_NULL, comm,
                                                                            &base, &window->handle);
    window->buffer = buffer_borrow(step, base, own->bytes, label);
  } else {
    window->buffer = buffer_new(step, 0, own->bytes, 8, label);
    if (window->flavor == DYNAMIC) MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window->handle);
    else MPI_Win_create(window->buffer->base, own->bytes, own->unit, MPI_INFO_NULL, comm, &window->handle);
  }
  report_window_errors(window->handle);
  if (window->flavor == DYNAMIC) attach(step, window);
}

/* Gives every part new contents in the model, and this rank's part by local stores too. */
void window_fill(struct step *step, struct window *window) {
  for (int rank = 0; rank < step->comm.size; rank++) {
    struct target *target = &window->targets[rank];
    char *packed = payload(window->element, target->bytes / window->element->size, draw(&step->shared));
    memcpy(target->model, packed, target->bytes);
    if (rank == window->me && target->bytes) memcpy(window->buffer->base, packed, target->bytes);
    free(packed);
  }
}

void window_check(struct window *window) {
  const struct target *own = &window->targets[window->me];
  memcpy(window->buffer->model, own->model, own->bytes);
  buffer_check(window->buffer);
}

void window_close(struct window *window) {
  bool borrowed = window->buffer->source == BORROWED;
  if (borrowed) buffer_release(window->buffer);
  if (window->flavor == DYNAMIC) MPI_Win_detach(window->handle, window->buffer->base);
  MPI_Win_free(&window->handle);
  if (!borrowed) buffer_release(window->buffer);
}
