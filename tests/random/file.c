/* Reads and writes of one file through random views. Every rank keeps the whole file's model, and POSIX checks it too.
 *
 * In a phase all ranks read, or all write separate bytes. A sync, a barrier and a sync lie between phases.
 * Bytes that nobody wrote must read as zero, as in POSIX. */
#include "random.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { MOST_ROUNDS = 3 };

struct file {
  MPI_File handle;
  const char *path;
  char *model;
  size_t bytes;
};

struct view {
  MPI_Offset displacement;
  struct type *type;
};

/* One call by one rank. The place and the length are in elements of the rank's view. */
struct transfer {
  const struct view *view;
  size_t first, elements;
  uint64_t key;
};

struct phase {
  struct file *file;
  bool writes, collective;
  enum { EXPLICIT, INDIVIDUAL, SHARED } pointer;
  enum { BLOCKING, NONBLOCKING, SPLIT } form;
  const struct element *element;
  int rounds;
  struct view *views;         /* By rank. */
  struct transfer *transfers; /* By round, then by rank. */
};

static void resize_model(struct file *file, size_t bytes) {
  file->model = realloc(file->model, bytes + 1);
  if (!file->model) fail("no memory for a file of %zu bytes", bytes);
  if (bytes > file->bytes) memset(file->model + file->bytes, 0, bytes - file->bytes);
  file->bytes = bytes;
}

static void write_with_posix(const struct file *file) {
  int descriptor = open(file->path, O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (descriptor < 0 || write(descriptor, file->model, file->bytes) != (ssize_t)file->bytes || close(descriptor))
    fail("cannot write %s: %s", file->path, strerror(errno));
}

static void check_with_posix(const struct file *file) {
  char *actual = allocate(file->bytes + 1);
  int descriptor = open(file->path, O_RDONLY);
  if (descriptor < 0) fail("cannot open %s: %s", file->path, strerror(errno));
  check_equal(file->path, "the size", read(descriptor, actual, file->bytes + 1), file->bytes);
  check_bytes(file->path, actual, file->model, file->bytes, 0);
  close(descriptor);
  free(actual);
}

static size_t end_of_transfer(const struct transfer *transfer) {
  if (transfer->elements == 0) return 0;
  return transfer->view->displacement + end_of(transfer->view->type, transfer->first + transfer->elements);
}

/* Draws views and transfers that do not overlap, and returns the size of file that they need. */
static size_t draw_transfers(struct step *step, struct phase *phase) {
  struct rng *shared = &step->shared;
  int size = step->comm.size;
  size_t most = draw_count(shared, phase->element, step->most_bytes / 2 / size / phase->rounds), end = 0, first = 0;
  /* The ranks have the same view, views that take turns, or views of regions that follow one another. */
  enum { SAME, INTERLEAVED, CONSECUTIVE } layout = phase->pointer == SHARED ? SAME : below(shared, CONSECUTIVE + 1);
  struct view view = {.displacement = draw_size(shared, phase->file->bytes + 100)};
  view.type = draw_type(step, shared, phase->element, 1 + draw_size(shared, most), ASCENDING);
  MPI_Aint turn = view.type->extent;
  if (layout == INTERLEAVED) view.type = padded_type(step, view.type, size * turn);

  for (int i = 0; i < size * phase->rounds; i++) {
    /* The shared pointer serves the ranks round by round. */
    int rank = phase->pointer == SHARED ? i % size : i / phase->rounds;
    int round = phase->pointer == SHARED ? i / size : i % phase->rounds;
    if (round == 0 && rank > 0 && layout != SAME) {
      first = 0;
      view.displacement = layout == INTERLEAVED ? view.displacement + turn : MAX(view.displacement, (MPI_Offset)end);
      if (layout == CONSECUTIVE)
        view.type = draw_type(step, shared, phase->element, 1 + draw_size(shared, most), ASCENDING);
    }
    if (round == 0) phase->views[rank] = view;
    if (phase->pointer != SHARED && one_in(shared, 3)) first += draw_size(shared, most / 2);
    struct transfer *transfer = &phase->transfers[round * size + rank];
    *transfer = (struct transfer){&phase->views[rank], first, most, draw(shared)};
    if (one_in(shared, 3)) transfer->elements = one_in(shared, 2) ? 0 : below(shared, most + 1);
    first += transfer->elements;
    end = MAX(end, end_of_transfer(transfer));
  }
  return end;
}

static void draw_phase(struct step *step, struct phase *phase) {
  struct rng *shared = &step->shared;
  phase->collective = one_in(shared, 2);
  phase->pointer = below(shared, SHARED + 1);
  phase->form = below(shared, phase->collective ? SPLIT + 1 : SPLIT);
  if (phase->pointer == SHARED && phase->collective && phase->form == NONBLOCKING) phase->form = BLOCKING;
  phase->element = draw_basic(shared);
  phase->rounds = between(shared, 1, MOST_ROUNDS);
  phase->views = NEW(step, struct view, step->comm.size);
  phase->transfers = NEW(step, struct transfer, step->comm.size * phase->rounds);

  size_t end = draw_transfers(step, phase);
  phase->writes = end > phase->file->bytes || one_in(shared, 3);
  if (!phase->writes) return;
  resize_model(phase->file, MAX(end, phase->file->bytes));
  for (const struct transfer *t = phase->transfers; t < phase->transfers + step->comm.size * phase->rounds; t++) {
    char *packed = payload(phase->element, t->elements, t->key);
    scatter(t->view->type, phase->file->model + t->view->displacement, t->first, t->elements, packed);
    free(packed);
  }
}

/* Calls the function of this name that writes, or the one that reads. */
#define IO(prefix, suffix, ...)                                                       \
  (phase->writes ? MPI_File_##prefix##write##suffix(phase->file->handle, __VA_ARGS__) \
                 : MPI_File_##prefix##read##suffix(phase->file->handle, __VA_ARGS__))

static void call_blocking(const struct phase *phase, MPI_Offset offset, struct block block, MPI_Status *status) {
  if (phase->pointer == EXPLICIT && phase->collective) IO(, _at_all, offset, ARGUMENTS(block), status);
  else if (phase->pointer == EXPLICIT) IO(, _at, offset, ARGUMENTS(block), status);
  else if (phase->pointer == INDIVIDUAL && phase->collective) IO(, _all, ARGUMENTS(block), status);
  else if (phase->pointer == INDIVIDUAL) IO(, , ARGUMENTS(block), status);
  else if (phase->collective) IO(, _ordered, ARGUMENTS(block), status);
  else IO(, _shared, ARGUMENTS(block), status);
}

static void call_nonblocking(const struct phase *phase, MPI_Offset offset, struct block block, MPI_Request *request) {
  if (phase->pointer == EXPLICIT && phase->collective) IO(i, _at_all, offset, ARGUMENTS(block), request);
  else if (phase->pointer == EXPLICIT) IO(i, _at, offset, ARGUMENTS(block), request);
  else if (phase->pointer == INDIVIDUAL && phase->collective) IO(i, _all, ARGUMENTS(block), request);
  else if (phase->pointer == INDIVIDUAL) IO(i, , ARGUMENTS(block), request);
  else IO(i, _shared, ARGUMENTS(block), request);
}

static void call_split(const struct phase *phase, MPI_Offset offset, struct block block, MPI_Status *status) {
  if (phase->pointer == EXPLICIT) {
    IO(, _at_all_begin, offset, ARGUMENTS(block));
    IO(, _at_all_end, ADDRESS(block), status);
  } else if (phase->pointer == INDIVIDUAL) {
    IO(, _all_begin, ARGUMENTS(block));
    IO(, _all_end, ADDRESS(block), status);
  } else {
    IO(, _ordered_begin, ARGUMENTS(block));
    IO(, _ordered_end, ADDRESS(block), status);
  }
}

static void finish_transfer(void *argument, const MPI_Status *status) {
  struct block *block = argument;
  block_check_count(*block, status, block_elements(*block));
  buffer_release(block->buffer);
}

static void start_transfer(struct step *step, const struct phase *phase, const struct transfer *transfer,
                           struct requests *requests) {
  static const char *const forms[] = {"blocking", "nonblocking", "split"}, *const pointers[] = {"explicit",
                                                                                                "individual", "shared"};
  const struct view *view = transfer->view;
  const char *label =
      format(step, "%s %s%s at %s offset %zu in a view from byte %lld of %s", forms[phase->form],
             phase->collective ? "collective " : "", phase->writes ? "write" : "read", pointers[phase->pointer],
             transfer->first, (long long)view->displacement, view->type->text);
  struct block *block = NEW(step, struct block, 1);
  *block = draw_block(step, phase->element, transfer->elements, label);
  if (phase->writes) {
    block_store(*block, transfer->key);
  } else {
    char *packed = NEW(step, char, transfer->elements * phase->element->size);
    gather(view->type, phase->file->model + view->displacement, transfer->first, transfer->elements, packed);
    block_expect_bytes(*block, transfer->elements, packed);
  }

  if (phase->pointer == INDIVIDUAL) {
    MPI_Offset position;
    MPI_File_get_position(phase->file->handle, &position);
    if (position != (MPI_Offset)transfer->first)
      MPI_File_seek(phase->file->handle, transfer->first - position, MPI_SEEK_CUR);
  }
  maybe_sleep(step);
  if (phase->form == NONBLOCKING) {
    call_nonblocking(phase, transfer->first, *block, requests_add(requests, finish_transfer, block));
    maybe_free_type(step, block->type);
  } else {
    MPI_Status status;
    (phase->form == SPLIT ? call_split : call_blocking)(phase, transfer->first, *block, &status);
    finish_transfer(block, &status);
  }
  if (phase->pointer == INDIVIDUAL) {
    MPI_Offset position;
    MPI_File_get_position(phase->file->handle, &position);
    check_equal(label, "the file pointer afterwards", position, transfer->first + transfer->elements);
  }
}

static void run_phase(struct step *step, struct file *file) {
  const struct comm *comm = &step->comm;
  struct phase phase = {.file = file};
  draw_phase(step, &phase);
  const struct view *view = &phase.views[comm->me];
  MPI_File_set_view(file->handle, view->displacement, phase.element->handle, view->type->handle, "native",
                    MPI_INFO_NULL);
  maybe_free_type(step, view->type);

  struct requests *requests = requests_new(step, phase.rounds);
  for (int i = 0; i < comm->size * phase.rounds; i++) {
    if (i % comm->size == comm->me) start_transfer(step, &phase, &phase.transfers[i], requests);
    /* Ranks take turns at the shared pointer. */
    if (phase.pointer == SHARED && !phase.collective) {
      requests_complete(step, requests);
      MPI_Barrier(comm->handle);
    }
  }
  requests_complete(step, requests);
}

static void separate_phases(const struct step *step, const struct file *file) {
  MPI_File_sync(file->handle);
  MPI_Barrier(step->comm.handle);
  MPI_File_sync(file->handle);
  MPI_Offset size;
  MPI_File_get_size(file->handle, &size);
  check_equal(file->path, "MPI_File_get_size", size, file->bytes);
  MPI_Barrier(step->comm.handle);
}

void file_step(struct step *step) {
  const struct comm *comm = &step->comm;
  int process = getpid();
  MPI_Bcast(&process, 1, MPI_INT, 0, comm->handle);
  struct file file = {.path = format(step, "%s/random-%d-%d-%d", step->folder, process, step->first_tag, comm->color)};

  bool exists = !one_in(&step->shared, 3);
  resize_model(&file, exists ? below(&step->shared, step->most_bytes / 4) : 0);
  draw_bytes(draw(&step->shared), file.model, file.bytes);
  if (exists && comm->me == 0) write_with_posix(&file);
  MPI_Barrier(comm->handle);

  MPI_File_open(comm->handle, file.path, MPI_MODE_RDWR | (exists ? 0 : MPI_MODE_CREATE), MPI_INFO_NULL, &file.handle);
  if (one_in(&step->shared, 6)) MPI_File_set_atomicity(file.handle, true);
  for (int phases = between(&step->shared, 1, 4); phases--;) {
    run_phase(step, &file);
    if (phases) separate_phases(step, &file);
  }
  MPI_File_close(&file.handle);

  MPI_Barrier(comm->handle);
  if (comm->me == (int)below(&step->shared, comm->size)) {
    check_with_posix(&file);
    MPI_File_delete(file.path, MPI_INFO_NULL);
  }
  free(file.model);
}
