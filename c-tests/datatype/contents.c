/* A datatype tells how it was made, and Fortran's kinds map to the right sizes. */
#include "check.h"

#define INTS(...) ((int[]){__VA_ARGS__})

struct contents {
  MPI_Count integers, addresses, counts, types;
  int combiner, integer[16];
  MPI_Aint address[4];
  MPI_Count count[8];
  MPI_Datatype type[2];
};

static struct contents decode(MPI_Datatype type) {
  struct contents c;
  MPI_Type_get_envelope_c(type, &c.integers, &c.addresses, &c.counts, &c.types, &c.combiner);
  MPI_Type_get_contents_c(type, c.integers, c.addresses, c.counts, c.types, c.integer, c.address, c.count, c.type);
  return c;
}

static void old_types_outlive_their_handles(void) {
  MPI_Datatype inner, outer;
  MPI_Type_vector(2, 3, -4, MPI_SHORT, &inner);
  MPI_Type_create_struct(2, INTS(5, 6), (MPI_Aint[]){8, 800}, (MPI_Datatype[]){inner, MPI_INT}, &outer);
  MPI_Type_free(&inner);
  struct contents c = decode(outer);
  CHECK(c.combiner == MPI_COMBINER_STRUCT && c.integers == 3 && c.addresses == 2 && c.counts == 0 && c.types == 2);
  CHECK(!memcmp(c.integer, INTS(2, 5, 6), 3 * sizeof(int)) && c.address[1] == 800 && c.type[1] == MPI_INT);
  MPI_Type_free(&outer);

  inner = c.type[0];
  MPI_Type_get_contents(inner, 3, 0, 1, c.integer, NULL, c.type);
  CHECK(!memcmp(c.integer, INTS(2, 3, -4), 3 * sizeof(int)) && c.type[0] == MPI_SHORT);
  MPI_Type_free(&inner);
}

static void large_counts_have_their_own_array(void) {
  MPI_Datatype type;
  MPI_Type_create_hindexed_block_c(2, 3, (MPI_Count[]){16, 1LL << 33}, MPI_INT, &type);
  struct contents c = decode(type);
  CHECK(c.combiner == MPI_COMBINER_HINDEXED_BLOCK && c.integers == 0 && c.addresses == 0 && c.counts == 4);
  CHECK(c.count[0] == 2 && c.count[1] == 3 && c.count[3] == 1LL << 33);
  MPI_Type_free(&type);

  int *ways = INTS(MPI_DISTRIBUTE_CYCLIC), *dargs = INTS(MPI_DISTRIBUTE_DFLT_DARG);
  MPI_Type_create_darray_c(3, 2, 1, (MPI_Count[]){10}, ways, dargs, INTS(3), MPI_ORDER_FORTRAN, MPI_INT, &type);
  c = decode(type);
  CHECK(c.combiner == MPI_COMBINER_DARRAY && c.integers == 7 && c.counts == 1 && c.count[0] == 10);
  CHECK(!memcmp(c.integer, INTS(3, 2, 1, ways[0], dargs[0], 3, MPI_ORDER_FORTRAN), 7 * sizeof(int)));
  MPI_Type_free(&type);
}

static void kinds(void) {
  MPI_Datatype type, again;
  int size;
  MPI_Type_create_f90_real(10, MPI_UNDEFINED, &type);
  MPI_Type_create_f90_real(10, MPI_UNDEFINED, &again);
  MPI_Type_size(type, &size);
  struct contents c = decode(type);
  CHECK(type == again && size == 8 && c.combiner == MPI_COMBINER_F90_REAL);
  CHECK(c.integer[0] == 10 && c.integer[1] == MPI_UNDEFINED);
  MPI_Type_create_f90_integer(4, &type);
  MPI_Type_size(type, &size);
  CHECK_EQ(size, 2);
  MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &type);
  CHECK(type == MPI_COMPLEX16);
  MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
  CHECK(type == MPI_DOUBLE_INT);
}

int main(void) {
  MPI_Init(NULL, NULL);
  old_types_outlive_their_handles();
  large_counts_have_their_own_array();
  kinds();
  return MPI_Finalize();
}
