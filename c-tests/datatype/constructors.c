/* Each constructor selects the ints that the standard says, and gives the right bounds. */
#include "check.h"

enum { INT = sizeof(int), ORIGIN = 50 };

/* Packs one element from an array whose entries are their own indices, and frees the type. */
static void expect(MPI_Datatype type, int lb, int extent, int count, const int *indices) {
  int array[200], packed[40], position = 0, size;
  MPI_Aint found_lb, found_extent;
  for (int i = 0; i < 200; i++) array[i] = i - ORIGIN;
  MPI_Type_commit(&type);
  MPI_Type_size(type, &size);
  MPI_Type_get_extent(type, &found_lb, &found_extent);
  CHECK_EQ(size, count * INT);
  CHECK_EQ(found_lb, lb * INT);
  CHECK_EQ(found_extent, extent * INT);
  MPI_Pack(array + ORIGIN, 1, type, packed, sizeof packed, &position, MPI_COMM_SELF);
  CHECK_EQ(position, size);
  for (int i = 0; i < count; i++) CHECK_EQ(packed[i], indices[i]);
  MPI_Type_free(&type);
  CHECK(type == MPI_DATATYPE_NULL);
}

#define INTS(...) ((int[]){__VA_ARGS__})
#define EXPECT(type, lb, extent, ...) expect(type, lb, extent, sizeof INTS(__VA_ARGS__) / INT, INTS(__VA_ARGS__))

static void blocks(void) {
  MPI_Datatype type, spaced;
  MPI_Type_contiguous(3, MPI_INT, &type);
  EXPECT(type, 0, 3, 0, 1, 2);
  MPI_Type_vector(3, 2, -4, MPI_INT, &type);
  EXPECT(type, -8, 10, 0, 1, -4, -3, -8, -7);
  MPI_Type_create_hvector_c(2, 1, 5 * INT, MPI_INT, &type);
  EXPECT(type, 0, 6, 0, 5);
  MPI_Type_indexed(3, INTS(2, 0, 1), INTS(4, 30, -1), MPI_INT, &type);
  EXPECT(type, -1, 7, 4, 5, -1);
  MPI_Type_create_hindexed(2, INTS(1, 2), (MPI_Aint[]){3 * INT, INT}, MPI_INT, &type);
  EXPECT(type, 1, 3, 3, 1, 2);
  MPI_Type_create_indexed_block_c(2, 2, (MPI_Count[]){7, 2}, MPI_INT, &type);
  EXPECT(type, 2, 7, 7, 8, 2, 3);

  MPI_Type_create_resized(MPI_INT, -INT, 3 * INT, &spaced);
  MPI_Type_create_hindexed_block(2, 2, (MPI_Aint[]){0, 10 * INT}, spaced, &type);
  MPI_Type_free(&spaced);
  EXPECT(type, -1, 16, 0, 3, 10, 13);
}

static void arrays(void) {
  MPI_Datatype type;
  MPI_Type_create_subarray(2, INTS(4, 5), INTS(2, 2), INTS(1, 3), MPI_ORDER_C, MPI_INT, &type);
  EXPECT(type, 0, 20, 8, 9, 13, 14);
  MPI_Type_create_subarray(2, INTS(4, 5), INTS(2, 2), INTS(1, 3), MPI_ORDER_FORTRAN, MPI_INT, &type);
  EXPECT(type, 0, 20, 13, 14, 17, 18);
  int *ways = INTS(MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC), *dargs = INTS(MPI_DISTRIBUTE_DFLT_DARG, 2);
  MPI_Type_create_darray(4, 3, 2, INTS(3, 7), ways, dargs, INTS(2, 2), MPI_ORDER_C, MPI_INT, &type);
  EXPECT(type, 0, 21, 16, 17, 20);
}

static void structs(void) {
  struct record {
    double weight;
    char mark;
  } from = {2.5, 'x'}, to = {0, 0};
  MPI_Datatype type, members[] = {MPI_DOUBLE, MPI_CHAR};
  MPI_Aint places[2];
  MPI_Count lb, extent;
  char packed[16];
  int written = 0, read = 0;

  MPI_Get_address(&from.weight, &places[0]);
  MPI_Get_address(&from.mark, &places[1]);
  MPI_Type_create_struct(2, INTS(1, 1), places, members, &type);
  MPI_Type_commit(&type);
  MPI_Pack(MPI_BOTTOM, 1, type, packed, sizeof packed, &written, MPI_COMM_SELF);
  MPI_Type_free(&type);

  MPI_Type_create_struct(2, INTS(1, 1), (MPI_Aint[]){0, MPI_Aint_diff(places[1], places[0])}, members, &type);
  MPI_Type_commit(&type);
  MPI_Unpack(packed, written, &read, &to, 1, type, MPI_COMM_SELF);
  CHECK(to.weight == 2.5 && to.mark == 'x' && read == written);
  MPI_Type_get_extent_c(type, &lb, &extent);
  CHECK_EQ(extent, sizeof(struct record));
  MPI_Type_get_true_extent_x(type, &lb, &extent);
  CHECK_EQ(extent, sizeof(double) + 1);
  MPI_Type_free(&type);
}

static void large(void) {
  MPI_Datatype type;
  MPI_Count size;
  int narrow;
  MPI_Type_vector_c(1LL << 40, 1, 2, MPI_INT, &type);
  MPI_Type_size(type, &narrow);
  MPI_Type_size_c(type, &size);
  CHECK_EQ(narrow, MPI_UNDEFINED);
  CHECK_EQ(size, (1LL << 40) * INT);
  MPI_Type_free(&type);
}

int main(void) {
  MPI_Init(NULL, NULL);
  blocks();
  arrays();
  structs();
  large();
  return MPI_Finalize();
}
