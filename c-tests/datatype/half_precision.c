/* ranks: 1; only: mpich */
/* MPICH's two 16-bit floating-point types, which Python programs use for NumPy's and others' arrays. */
#include "../check.h"

static unsigned short sum(MPI_Datatype type, unsigned short a, unsigned short b) {
  MPI_Reduce_local(&a, &b, 1, type, MPI_SUM);
  return b;
}

int main(void) {
  MPI_Init(NULL, NULL);
  /* 1.5 + 2 = 3.5 */
  CHECK_EQ(sum(MPIX_C_FLOAT16, 0x3e00, 0x4000), 0x4300);
  CHECK_EQ(sum(MPIX_BFLOAT16, 0x3fc0, 0x4000), 0x4060);
  return MPI_Finalize();
}
