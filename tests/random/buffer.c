/* Buffers for MPI, each with a copy that holds what should be in it. Gaps and guards hold noise, and are checked too.
 */
#include "random.h"

#include <sys/mman.h>

enum { GUARD_BYTES = 64 };

static void attach_model(struct step *step, struct buffer *buffer) {
  buffer->model = (char *)allocate(buffer->bytes) - buffer->first;
  buffer_scramble(step, buffer);
  trace("%s", buffer->label);
}

/* A buffer for the offsets from `low` up to `high`, from any source of memory. */
struct buffer *buffer_new(struct step *step, MPI_Aint low, MPI_Aint high, size_t alignment, const char *label) {
  struct buffer *buffer = NEW(step, struct buffer, 1);
  MPI_Aint shift = one_in(&step->own, 2) ? 0 : below(&step->own, GUARD_BYTES / alignment) * alignment;
  buffer->label = label;
  buffer->first = low - GUARD_BYTES - shift;
  buffer->bytes = high + GUARD_BYTES - buffer->first;
  buffer->source = one_in(&step->own, 2) ? FROM_MALLOC : between(&step->own, FROM_MMAP, FROM_MPI);

  char *memory;
  if (buffer->source == FROM_MALLOC) memory = allocate(buffer->bytes);
  else if (buffer->source == FROM_MPI) MPI_Alloc_mem(buffer->bytes, MPI_INFO_NULL, &memory);
  else memory = mmap(NULL, buffer->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail("cannot map %zu bytes", buffer->bytes);
  buffer->base = memory - buffer->first;
  attach_model(step, buffer);
  return buffer;
}

/* A buffer without guards, in memory that the caller owns. */
struct buffer *buffer_borrow(struct step *step, char *base, size_t bytes, const char *label) {
  struct buffer *buffer = NEW(step, struct buffer, 1);
  *buffer = (struct buffer){.label = label, .base = base, .bytes = bytes, .source = BORROWED};
  attach_model(step, buffer);
  return buffer;
}

void buffer_scramble(struct step *step, struct buffer *buffer) {
  draw_bytes(draw(&step->own), buffer->model + buffer->first, buffer->bytes);
  if (buffer->bytes) memcpy(buffer->base + buffer->first, buffer->model + buffer->first, buffer->bytes);
}

void buffer_check(const struct buffer *buffer) {
  check_bytes(buffer->label, buffer->base + buffer->first, buffer->model + buffer->first, buffer->bytes, buffer->first);
}

/* Checks the buffer, then overwrites and frees it, so that a library that still reads it gets wrong data. */
void buffer_release(struct buffer *buffer) {
  char *memory = buffer->base + buffer->first;
  buffer_check(buffer);
  if (buffer->source != BORROWED) explicit_bzero(memory, buffer->bytes);
  if (buffer->source == FROM_MALLOC) free(memory);
  if (buffer->source == FROM_MMAP) munmap(memory, buffer->bytes);
  if (buffer->source == FROM_MPI) MPI_Free_mem(memory);
  free(buffer->model + buffer->first);
}

/* A block with a buffer of its own. */
struct block block_of(struct step *step, struct type *type, size_t elements, size_t alignment, const char *label) {
  int count = elements / type->elements;
  label = format(step, "%s, as %d x %s", label, count, type->text);
  return (struct block){buffer_new(step, type->lb, type->lb + count * type->extent, alignment, label), type, count, 0};
}

/* A block of a random type, at any address. Some start from MPI_BOTTOM. */
struct block draw_block(struct step *step, const struct element *element, size_t elements, const char *label) {
  bool absolute = one_in(&step->own, 16);
  if (absolute) label = format(step, "%s, from MPI_BOTTOM", label);
  struct block block = block_of(step, draw_type(step, &step->own, element, elements, ANY_ORDER), elements, 1, label);
  if (absolute) {
    MPI_Aint address;
    MPI_Get_address(block.buffer->base, &address);
    block.type = displaced_type(step, block.type, address);
    block.offset = -address;
  }
  return block;
}

size_t block_elements(struct block block) { return block.count * block.type->elements; }

/* Fills the block with the payload of a key. */
void block_store(struct block block, uint64_t key) {
  char *packed = payload(block.type->element, block_elements(block), key);
  scatter(block.type, ADDRESS(block), 0, block_elements(block), packed);
  block_expect_bytes(block, block_elements(block), packed);
  free(packed);
}

void block_expect_bytes(struct block block, size_t elements, const char *packed) {
  scatter(block.type, block.buffer->model + block.offset, 0, elements, packed);
}

/* From now on the block should start with the payload of a key. */
void block_expect(struct block block, size_t elements, uint64_t key) {
  char *packed = payload(block.type->element, elements, key);
  block_expect_bytes(block, elements, packed);
  free(packed);
}

/* Takes whatever is in the block for right, where the standard leaves it undefined. */
void block_accept(struct block block) {
  char *packed = allocate(block_elements(block) * block.type->element->size);
  gather(block.type, ADDRESS(block), 0, block_elements(block), packed);
  block_expect_bytes(block, block_elements(block), packed);
  free(packed);
}

/* Checks that a status counts so many elements, unless it was ignored or the type has been freed. */
void block_check_count(struct block block, const MPI_Status *status, size_t elements) {
  const struct type *type = block.type;
  if (status == MPI_STATUS_IGNORE || type->handle == MPI_DATATYPE_NULL) return;
  int count, items = elements % type->elements ? MPI_UNDEFINED : (int)(elements / type->elements);
  MPI_Get_count(status, type->handle, &count);
  check_equal(block.buffer->label, "MPI_Get_count", count, items);
  MPI_Get_elements(status, type->handle, &count);
  check_equal(block.buffer->label, "MPI_Get_elements", count,
              elements * (type->element->class == RECORD ? RECORD_FIELDS : 1));
}
