/* The predefined operators compute what C does, and a user's operator sees the program's own layout and handle. */
#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

#include "check.h"

enum { COUNT = 301 };

#define EXPECT(T, type, op, result) \
  do { \
    T in[COUNT], inout[COUNT]; \
    for (int i = 0; i < COUNT; i++) in[i] = (T)(i % 7 - 3), inout[i] = (T)(i % 5 - 2); \
    MPI_Reduce_local(in, inout, COUNT, type, op); \
    for (int i = 0; i < COUNT; i++) { \
      T a = in[i], b = (T)(i % 5 - 2); \
      CHECK(inout[i] == (T)(result)); \
    } \
  } while (0)

#define REAL(T, type) \
  EXPECT(T, type, MPI_SUM, a + b); \
  EXPECT(T, type, MPI_PROD, a * b); \
  EXPECT(T, type, MPI_MAX, a > b ? a : b); \
  EXPECT(T, type, MPI_MIN, a < b ? a : b)

#define INTEGER(T, type) \
  REAL(T, type); \
  EXPECT(T, type, MPI_LAND, a && b); \
  EXPECT(T, type, MPI_LOR, a || b); \
  EXPECT(T, type, MPI_LXOR, !a != !b); \
  EXPECT(T, type, MPI_BAND, a & b); \
  EXPECT(T, type, MPI_BOR, a | b); \
  EXPECT(T, type, MPI_BXOR, a ^ b)

#define LOCATED(T, type) \
  do { \
    struct { \
      T value; \
      int index; \
    } in[] = {{1, 9}, {2, 8}, {3, 7}, {2, 1}}, inout[] = {{2, 5}, {2, 5}, {2, 5}, {2, 5}}; \
    MPI_Reduce_local(in, inout, 4, type, MPI_MAXLOC); \
    CHECK(inout[0].index == 5 && inout[1].index == 5 && inout[2].index == 7 && inout[3].index == 1); \
    MPI_Reduce_local(in, inout, 1, type, MPI_MINLOC); \
    CHECK(inout[0].value == 1 && inout[0].index == 9 && inout[2].value == 3); \
  } while (0)

static MPI_Datatype alternate;

static void subtract(void *in, void *inout, int *count, MPI_Datatype *type) {
  CHECK(*type == alternate);
  for (int i = 0; i < 2 * *count; i += 2) ((int *)inout)[i] = ((int *)in)[i] - ((int *)inout)[i];
}

static void user_defined(void) {
  MPI_Op op;
  int inout[] = {1, 2, 3, 4}, commutative;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &alternate);
  MPI_Type_commit(&alternate);
  MPI_Op_create(subtract, 0, &op);
  MPI_Op_commutative(op, &commutative);
  MPI_Reduce_local((int[]){10, 20, 30, 40}, inout, 2, alternate, op);
  CHECK(!commutative && inout[0] == 9 && inout[1] == 2 && inout[2] == 27 && inout[3] == 4);
  MPI_Op_free(&op);
  CHECK(op == MPI_OP_NULL);
  MPI_Type_free(&alternate);
}

int main(void) {
  MPI_Init(NULL, NULL);
  INTEGER(int8_t, MPI_INT8_T);
  INTEGER(unsigned char, MPI_UNSIGNED_CHAR);
  INTEGER(short, MPI_SHORT);
  INTEGER(int, MPI_INT);
  INTEGER(unsigned, MPI_UNSIGNED);
  INTEGER(long, MPI_LONG);
  INTEGER(uint64_t, MPI_UINT64_T);
  REAL(float, MPI_FLOAT);
  REAL(double, MPI_DOUBLE);
  REAL(long double, MPI_LONG_DOUBLE);
  EXPECT(bool, MPI_C_BOOL, MPI_LXOR, a != b);
  LOCATED(short, MPI_SHORT_INT);
  LOCATED(double, MPI_DOUBLE_INT);
  LOCATED(long double, MPI_LONG_DOUBLE_INT);

  double complex product = 3 + 4 * I;
  MPI_Reduce_local(&(double complex){1 + 2 * I}, &product, 1, MPI_C_DOUBLE_COMPLEX, MPI_PROD);
  CHECK(product == -5 + 10 * I);
  user_defined();
  return MPI_Finalize();
}
