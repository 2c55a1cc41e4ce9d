/* The elements that messages consist of, and the model of reductions on them.
 *
 * Signed and floating elements hold small whole numbers, so that their sums are exact in any order. */
#include "random.h"

static const struct element elements[] = {
    {"uint64", MPI_UINT64_T, 8, 8, UNSIGNED},
    {"unsigned", MPI_UNSIGNED, 4, 4, UNSIGNED},
    {"uint16", MPI_UINT16_T, 2, 2, UNSIGNED},
    {"uint8", MPI_UINT8_T, 1, 1, UNSIGNED},
    {"int", MPI_INT, 4, 4, SIGNED},
    {"float", MPI_FLOAT, 4, 4, FLOATING},
    {"double", MPI_DOUBLE, 8, 8, FLOATING},
    {"byte", MPI_BYTE, 1, 1, OPAQUE},
    {"record", MPI_DATATYPE_NULL, 15, 8, RECORD}, /* type.c lays out its fields. */
};
const struct element *const uint64_element = &elements[0];

const struct element *draw_element(struct rng *rng) { return &elements[below(rng, LENGTH(elements))]; }
const struct element *draw_basic(struct rng *rng) { return &elements[below(rng, LENGTH(elements) - 1)]; }
const struct element *draw_number(struct rng *rng) { return &elements[below(rng, LENGTH(elements) - 2)]; }

size_t draw_count(struct rng *rng, const struct element *element, size_t most_bytes) {
  size_t count = draw_size(rng, most_bytes / element->size);
  /* A count with many divisors allows deeper types. */
  return count > 24 && one_in(rng, 4) ? count - count % 24 : count;
}

union value {
  uint8_t u8;
  uint16_t u16;
  uint32_t u32;
  uint64_t u64;
  int32_t i32;
  float f32;
  double f64;
};

static uint64_t load(const struct element *element, const char *address) {
  union value value;
  switch (element->size) {
  case 1: return *(const uint8_t *)address;
  case 2: memcpy(&value, address, 2); return value.u16;
  case 4:
    memcpy(&value, address, 4);
    return element->class == FLOATING ? (int64_t)value.f32 : element->class == SIGNED ? (int64_t)value.i32 : value.u32;
  default: memcpy(&value, address, 8); return element->class == FLOATING ? (uint64_t)(int64_t)value.f64 : value.u64;
  }
}

static void store(const struct element *element, char *address, uint64_t number) {
  bool floating = element->class == FLOATING;
  switch (element->size) {
  case 1: *address = number; break;
  case 2: memcpy(address, &(uint16_t){number}, 2); break;
  case 4: memcpy(address, floating ? &(union value){.f32 = (int64_t)number} : &(union value){.u32 = number}, 4); break;
  default: memcpy(address, floating ? &(union value){.f64 = (int64_t)number} : &(union value){.u64 = number}, 8);
  }
}

/* The packed elements that a key stands for. The caller frees them. */
char *payload(const struct element *element, size_t count, uint64_t key) {
  char *packed = allocate(count * element->size);
  draw_bytes(key, packed, count * element->size);
  if (element->class == SIGNED || element->class == FLOATING) {
    for (char *at = packed; count--; at += element->size) {
      int16_t small;
      memcpy(&small, at, sizeof small);
      store(element, at, small / 4);
    }
  }
  return packed;
}

/* A commutative predefined operation. */
enum operation draw_operation(struct rng *rng, const struct element *element) {
  return one_in(rng, 3) ? SUM : between(rng, SUM, element->class == UNSIGNED ? XOR : MINIMUM);
}

static const struct {
  const char *name;
  MPI_Op handle;
} operations[] = {
    [SUM] = {"sum", MPI_SUM},       [MAXIMUM] = {"max", MPI_MAX},
    [MINIMUM] = {"min", MPI_MIN},   [PRODUCT] = {"prod", MPI_PROD},
    [AND] = {"band", MPI_BAND},     [OR] = {"bor", MPI_BOR},
    [XOR] = {"bxor", MPI_BXOR},     [REPLACE] = {"replace", MPI_REPLACE},
    [NO_OP] = {"no_op", MPI_NO_OP}, [COMPOSE] = {"compose", MPI_OP_NULL},
};

MPI_Op operation_handle(enum operation operation) { return operations[operation].handle; }
const char *operation_name(enum operation operation) { return operations[operation].name; }

/* Composes two maps x -> ax + b, each with a and b in the halves of a word. That is associative, but not commutative.
 */
static uint64_t compose(uint64_t first, uint64_t second) {
  uint32_t a1 = first >> 32 | 1, b1 = first, a2 = second >> 32 | 1, b2 = second;
  return (uint64_t)(a1 * a2) << 32 | (b1 * a2 + b2);
}

static uint64_t apply(enum operation operation, bool is_signed, uint64_t in, uint64_t inout) {
  bool less = is_signed ? (int64_t)in < (int64_t)inout : in < inout;
  switch (operation) {
  case SUM: return in + inout;
  case MAXIMUM: return less ? inout : in;
  case MINIMUM: return less ? in : inout;
  case PRODUCT: return in * inout;
  case AND: return in & inout;
  case OR: return in | inout;
  case XOR: return in ^ inout;
  case REPLACE: return in;
  case COMPOSE: return compose(in, inout);
  default: return inout;
  }
}

/* inout = in OPERATION inout, on packed elements. */
void combine(enum operation operation, const struct element *element, const char *in, char *inout, size_t count) {
  for (; count--; in += element->size, inout += element->size)
    store(element, inout, apply(operation, element->class != UNSIGNED, load(element, in), load(element, inout)));
}
