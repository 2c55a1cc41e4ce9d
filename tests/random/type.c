/* Random nested datatypes. Each constructor makes the MPI type and, with no help from MPI, its list of runs.
 *
 * Displacements are multiples of the element's alignment, so that no extent depends on a library's padding. */
#include "random.h"

enum { MOST_DEPTH = 3, MOST_BLOCKS = 300, MOST_MEMBERS = 3 };

/* What stays the same through the levels of a type. */
struct builder {
  struct step *step;
  struct rng *rng;
  const struct element *element;
  enum order order;
};

static struct type *build(const struct builder *b, size_t elements, int depth);

static void free_handle(struct type *type) {
  if (type->derived && type->handle != MPI_DATATYPE_NULL) MPI_Type_free(&type->handle);
}

static void destroy(void *argument) {
  struct type *type = argument;
  free_handle(type);
  free(type->runs);
}

/* For a type that an operation still uses. */
void maybe_free_type(struct step *step, struct type *type) {
  if (one_in(&step->own, 2)) free_handle(type);
}

static struct type *empty_type(struct step *step, const struct element *element) {
  struct type *type = NEW(step, struct type, 1);
  *type = (struct type){.element = element, .derived = true};
  step_defer(step, destroy, type);
  return type;
}

static void add_run(struct type *type, MPI_Aint offset, MPI_Aint bytes) {
  struct run *last = type->run_count ? &type->runs[type->run_count - 1] : NULL;
  if (last && last->offset + last->bytes == offset) {
    last->bytes += bytes;
    return;
  }
  if (type->run_count == type->run_capacity) {
    type->run_capacity = 2 * type->run_capacity + 4;
    type->runs = realloc(type->runs, type->run_capacity * sizeof *type->runs);
    if (!type->runs) fail("no memory for %zu runs", type->run_capacity);
  }
  type->runs[type->run_count++] = (struct run){offset, bytes};
}

static bool is_dense(const struct type *type) { return type->run_count == 1 && type->runs->bytes == type->extent; }

/* Adds `count` consecutive children to the model. */
static void place(struct type *type, const struct type *child, MPI_Aint offset, MPI_Aint count) {
  if (count == 0) return;
  MPI_Aint lb = offset + child->lb, ub = lb + count * child->extent;
  if (type->elements) {
    ub = MAX(ub, type->lb + type->extent);
    lb = MIN(lb, type->lb);
  }
  type->lb = lb;
  type->extent = ub - lb;
  type->elements += count * child->elements;
  type->resized |= child->resized;
  if (is_dense(child)) {
    add_run(type, offset + child->runs->offset, count * child->extent);
    return;
  }
  for (; count--; offset += child->extent)
    for (size_t i = 0; i < child->run_count; i++) add_run(type, offset + child->runs[i].offset, child->runs[i].bytes);
}

struct type *basic_type(struct step *step, const struct element *element) {
  struct type *type = empty_type(step, element);
  *type = (struct type){element->handle, element->name, element, .elements = 1, .extent = element->size};
  add_run(type, 0, element->size);
  return type;
}

static struct type *resized(struct step *step, const struct type *child, MPI_Aint lb, MPI_Aint extent) {
  struct type *type = empty_type(step, child->element);
  place(type, child, 0, 1);
  type->lb = lb;
  type->extent = extent;
  type->resized = true;
  type->text = format(step, "resized(%ld, %ld, %s)", (long)lb, (long)extent, child->text);
  MPI_Type_create_resized(child->handle, lb, extent, &type->handle);
  return type;
}

/* Room to leave beside `length` items: at most as much again, unless they are few. */
static MPI_Aint draw_gap(const struct builder *b, MPI_Aint length) {
  return one_in(b->rng, 4) ? 0 : draw_size(b->rng, length + 1);
}

static MPI_Aint draw_byte_gap(const struct builder *b, MPI_Aint bytes) {
  return draw_gap(b, bytes / b->element->alignment) * b->element->alignment;
}

static int *block_order(const struct builder *b, int count) {
  int *order = permutation(b->step, b->rng, count);
  for (int i = 0; b->order == ASCENDING && i < count; i++) order[i] = i;
  return order;
}

static struct type *record(const struct builder *b) {
  MPI_Datatype fields[RECORD_FIELDS] = {MPI_UINT64_T, MPI_CHAR, MPI_SHORT, MPI_INT};
  const int sizes[RECORD_FIELDS] = {8, 1, 2, 4}, ones[RECORD_FIELDS] = {1, 1, 1, 1};
  const int *order = block_order(b, RECORD_FIELDS);
  MPI_Aint offsets[RECORD_FIELDS], end = 0;
  for (int i = 0; i < RECORD_FIELDS; i++) {
    int size = sizes[order[i]];
    offsets[order[i]] = (end + size - 1) / size * size;
    end = offsets[order[i]] + size;
  }
  struct type *type = empty_type(b->step, b->element);
  for (int i = 0; i < RECORD_FIELDS; i++) add_run(type, offsets[i], sizes[i]);
  type->elements = 1;
  type->text = format(b->step, "record(%d%d%d%d)", order[0], order[1], order[2], order[3]);
  MPI_Type_create_struct(RECORD_FIELDS, ones, offsets, fields, &type->handle);
  return resized(b->step, type, 0, (end + 7) / 8 * 8);
}

static struct type *contiguous(const struct builder *b, const struct type *child, int count) {
  struct type *type = empty_type(b->step, b->element);
  place(type, child, 0, count);
  bool duplicate = count == 1 && one_in(b->rng, 2);
  type->text = format(b->step, "%s(%d, %s)", duplicate ? "dup" : "contiguous", count, child->text);
  if (duplicate) MPI_Type_dup(child->handle, &type->handle);
  else MPI_Type_contiguous(count, child->handle, &type->handle);
  return type;
}

static struct type *padded(const struct builder *b, const struct type *child, int count) {
  MPI_Aint before = b->order == ASCENDING ? 0 : draw_byte_gap(b, child->extent / 2);
  MPI_Aint after = draw_byte_gap(b, child->extent / 2);
  return contiguous(b, resized(b->step, child, child->lb - before, before + child->extent + after), count);
}

static struct type *vector(const struct builder *b, const struct type *child, int count) {
  int length = draw_divisor(b->rng, count), blocks = count / length;
  bool in_bytes = one_in(b->rng, 2);
  MPI_Aint stride = length * child->extent;
  stride += in_bytes ? draw_byte_gap(b, stride) : draw_gap(b, length) * child->extent;
  if (b->order == ANY_ORDER && one_in(b->rng, 5)) stride = -stride;

  struct type *type = empty_type(b->step, b->element);
  for (int i = 0; i < blocks; i++) place(type, child, i * stride, length);
  if (in_bytes) MPI_Type_create_hvector(blocks, length, stride, child->handle, &type->handle);
  else MPI_Type_vector(blocks, length, stride /= child->extent, child->handle, &type->handle);
  type->text =
      format(b->step, "%svector(%d, %d, %ld, %s)", in_bytes ? "h" : "", blocks, length, (long)stride, child->text);
  return type;
}

static struct type *indexed(const struct builder *b, const struct type *child, int count) {
  int blocks = draw_divisor(b->rng, count);
  bool in_bytes = one_in(b->rng, 2), equal = blocks <= MOST_BLOCKS && one_in(b->rng, 2);
  if (!equal) blocks = 1 + draw_size(b->rng, MIN(count, MOST_BLOCKS));

  int *lengths = NEW(b->step, int, blocks), *indices = NEW(b->step, int, blocks);
  for (int i = 0, left = count; i < blocks; left -= lengths[i++]) {
    int share = left / (blocks - i);
    lengths[i] = equal || i == blocks - 1 ? share : (int)below(b->rng, MIN(left, 2 * share + 1) + 1);
  }
  const int *order = block_order(b, blocks);
  MPI_Aint *offsets = NEW(b->step, MPI_Aint, blocks), end = 0;
  for (int i = 0; i < blocks; i++) {
    int length = lengths[order[i]];
    end += in_bytes ? draw_byte_gap(b, length * child->extent) : draw_gap(b, length) * child->extent;
    offsets[order[i]] = end;
    indices[order[i]] = end / child->extent;
    end += length * child->extent;
  }

  struct type *type = empty_type(b->step, b->element);
  for (int i = 0; i < blocks; i++) place(type, child, offsets[i], lengths[i]);
  if (equal && in_bytes) MPI_Type_create_hindexed_block(blocks, *lengths, offsets, child->handle, &type->handle);
  else if (equal) MPI_Type_create_indexed_block(blocks, *lengths, indices, child->handle, &type->handle);
  else if (in_bytes) MPI_Type_create_hindexed(blocks, lengths, offsets, child->handle, &type->handle);
  else MPI_Type_indexed(blocks, lengths, indices, child->handle, &type->handle);
  type->text = format(b->step, "%sindexed%s(%d in %d blocks, %s)", in_bytes ? "h" : "", equal ? "_block" : "", count,
                      blocks, child->text);
  return type;
}

static struct type *subarray(const struct builder *b, const struct type *child, int count) {
  int lengths[3], starts[3], sizes[3];
  for (int d = 0; d < 3; count /= lengths[d++]) {
    lengths[d] = d == 2 ? count : (int)draw_divisor(b->rng, count);
    sizes[d] = lengths[d] + draw_size(b->rng, (lengths[d] + 1) / 2);
    starts[d] = below(b->rng, sizes[d] - lengths[d] + 1);
  }
  bool fortran = one_in(b->rng, 2);
  int slow = fortran ? 2 : 0, fast = 2 - slow;

  struct type *type = empty_type(b->step, b->element);
  for (MPI_Aint i = starts[slow]; i < starts[slow] + lengths[slow]; i++)
    for (MPI_Aint j = starts[1]; j < starts[1] + lengths[1]; j++)
      place(type, child, ((i * sizes[1] + j) * sizes[fast] + starts[fast]) * child->extent, lengths[fast]);
  type->lb = 0;
  type->extent = child->extent * sizes[0] * sizes[1] * sizes[2];
  type->resized = true;
  MPI_Type_create_subarray(3, sizes, lengths, starts, fortran ? MPI_ORDER_FORTRAN : MPI_ORDER_C, child->handle,
                           &type->handle);
  type->text = format(b->step, "subarray(%dx%dx%d of %dx%dx%d, %s, %s)", lengths[0], lengths[1], lengths[2], sizes[0],
                      sizes[1], sizes[2], fortran ? "Fortran" : "C", child->text);
  return child->lb == 0 ? type : resized(b->step, type, child->lb, type->extent);
}

/* A matrix, column by column. The columns interleave, since each is resized to one item. */
static struct type *transposed(const struct builder *b, const struct type *child, int count) {
  if (b->order == ASCENDING) return vector(b, child, count);
  int rows = draw_divisor(b->rng, count), columns = count / rows;
  struct type *column = empty_type(b->step, b->element);
  for (MPI_Aint row = 0; row < rows; row++) place(column, child, row * columns * child->extent, 1);
  MPI_Type_vector(rows, 1, columns, child->handle, &column->handle);
  column->text = format(b->step, "vector(%d, 1, %d, %s)", rows, columns, child->text);
  struct type *matrix = contiguous(b, resized(b->step, column, child->lb, child->extent), columns);
  return resized(b->step, matrix, child->lb, count * child->extent);
}

static struct type *structure(const struct builder *b, size_t elements, int depth) {
  struct type *members[MOST_MEMBERS];
  int count = 0, lengths[MOST_MEMBERS];
  for (size_t share; elements; elements -= share, count++) {
    share = count == MOST_MEMBERS - 1 ? elements : between(b->rng, 1, elements);
    lengths[count] = draw_divisor(b->rng, share);
    members[count] = build(b, share / lengths[count], depth - 1);
  }
  const int *order = block_order(b, count);
  MPI_Aint offsets[MOST_MEMBERS], end = 0;
  for (int i = 0; i < count; i++) {
    MPI_Aint bytes = lengths[order[i]] * members[order[i]]->extent;
    end += draw_byte_gap(b, bytes / 2);
    offsets[order[i]] = end - members[order[i]]->lb;
    end += bytes;
  }

  struct type *type = empty_type(b->step, b->element);
  MPI_Datatype handles[MOST_MEMBERS];
  const char *text = "";
  for (int i = 0; i < count; i++) {
    place(type, members[i], offsets[i], lengths[i]);
    handles[i] = members[i]->handle;
    text = format(b->step, "%s%s%d x %s at %ld", text, i ? ", " : "", lengths[i], members[i]->text, (long)offsets[i]);
  }
  MPI_Type_create_struct(count, lengths, offsets, handles, &type->handle);
  type->text = format(b->step, "struct(%s)", text);
  /* The bounds of a resized member would hide those of the others. */
  return type->resized ? resized(b->step, type, type->lb, type->extent) : type;
}

static struct type *build(const struct builder *b, size_t elements, int depth) {
  if (depth == 0) {
    struct type *leaf = b->element->class == RECORD ? record(b) : basic_type(b->step, b->element);
    return elements == 1 ? leaf : contiguous(b, leaf, elements);
  }
  if (one_in(b->rng, 8)) return structure(b, elements, depth);

  static struct type *(*const constructors[])(const struct builder *, const struct type *, int) = {
      contiguous, padded, vector, vector, indexed, indexed, subarray, transposed};
  size_t inner = depth == 1 && one_in(b->rng, 2) ? 1 : draw_divisor(b->rng, elements);
  struct type *child = build(b, inner, depth - 1);
  struct type *type = constructors[below(b->rng, LENGTH(constructors))](b, child, elements / inner);
  free_handle(child);
  return type;
}

static struct type *commit(struct type *type) {
  if (type->derived) MPI_Type_commit(&type->handle);
  MPI_Aint lb, extent;
  int size;
  MPI_Type_get_extent(type->handle, &lb, &extent);
  MPI_Type_size(type->handle, &size);
  check_equal(type->text, "the lower bound", lb, type->lb);
  check_equal(type->text, "the extent", extent, type->extent);
  check_equal(type->text, "the size", size, type->elements * type->element->size);
  return type;
}

/* A committed type whose number of elements divides `total`. Often it is the element itself. */
struct type *draw_type(struct step *step, struct rng *rng, const struct element *element, size_t total,
                       enum order order) {
  struct builder builder = {step, rng, element, order};
  if (one_in(rng, 3)) return commit(build(&builder, 1, 0));
  size_t elements = total && one_in(rng, 3) ? total : draw_divisor(rng, total);
  return commit(build(&builder, elements, below(rng, MOST_DEPTH + 1)));
}

struct type *padded_type(struct step *step, const struct type *type, MPI_Aint extent) {
  return commit(resized(step, type, type->lb, extent));
}

/* The same type, moved by so many bytes. */
struct type *displaced_type(struct step *step, const struct type *child, MPI_Aint offset) {
  struct type *type = empty_type(step, child->element);
  place(type, child, offset, 1);
  type->text = child->text;
  MPI_Type_create_hindexed_block(1, 1, &offset, child->handle, &type->handle);
  return commit(type);
}

/* Copies `count` elements, from element `first` on, between packed bytes and items of the type laid out from `base`. */
static void copy(const struct type *type, char *base, size_t first, size_t count, char *packed, bool to_packed) {
  size_t skip = first % type->elements * type->element->size, left = count * type->element->size;
  for (base += (MPI_Aint)(first / type->elements) * type->extent; left; base += type->extent) {
    for (const struct run *run = type->runs; left && run < type->runs + type->run_count; run++) {
      size_t skipped = MIN(skip, (size_t)run->bytes);
      size_t bytes = is_dense(type) ? left : MIN(left, run->bytes - skipped);
      if (to_packed) memcpy(packed, base + run->offset + skipped, bytes);
      else memcpy(base + run->offset + skipped, packed, bytes);
      skip -= skipped;
      packed += bytes;
      left -= bytes;
    }
  }
}

void scatter(const struct type *type, char *base, size_t first, size_t count, const char *packed) {
  copy(type, base, first, count, (char *)packed, false);
}

void gather(const struct type *type, const char *base, size_t first, size_t count, char *packed) {
  copy(type, (char *)base, first, count, packed, true);
}

/* The offset just past the first `count` elements, at least one, in items of an ascending type. */
MPI_Aint end_of(const struct type *type, size_t count) {
  size_t items = (count - 1) / type->elements;
  MPI_Aint left = (count - items * type->elements) * type->element->size;
  const struct run *run = type->runs;
  for (; left > run->bytes; run++) left -= run->bytes;
  return items * type->extent + run->offset + left;
}
