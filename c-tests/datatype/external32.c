/* only: volley */
/* external32 has the standard's bytes: big-endian, a long in four of them, a long double as a quadruple. */
#include <complex.h>
#include <float.h>

#include "check.h"

static void expect(const void *value, size_t size, MPI_Datatype type, MPI_Aint length, const char *bytes) {
  char packed[32], back[32] = {0};
  MPI_Aint needed, written = 0, read = 0;
  MPI_Pack_external_size("external32", 1, type, &needed);
  MPI_Pack_external("external32", value, 1, type, packed, sizeof packed, &written);
  MPI_Unpack_external("external32", packed, written, &read, back, 1, type);
  CHECK(needed == length && written == length && read == length);
  CHECK(!memcmp(packed, bytes, length) && !memcmp(back, value, size));
}

int main(void) {
  static const struct {
    short value;
    int index;
  } pair = {-2, 5};
  MPI_Init(NULL, NULL);
  expect(&(long){-2}, sizeof(long), MPI_LONG, 4, "\xff\xff\xff\xfe");
  expect(&(unsigned long){0x80000001}, sizeof(long), MPI_UNSIGNED_LONG, 4, "\x80\0\0\1");
  expect(&(float complex){1 - 2 * I}, 8, MPI_C_FLOAT_COMPLEX, 8, "\x3f\x80\0\0\xc0\0\0\0");
  expect(&(long double){-1.5}, LDBL_MANT_DIG == 64 ? 10 : 16, MPI_LONG_DOUBLE, 16, "\xbf\xff\x80\0\0\0\0\0\0\0\0\0\0\0\0\0");
  expect(&pair, sizeof pair, MPI_SHORT_INT, 6, "\xff\xfe\0\0\0\5");
  return MPI_Finalize();
}
