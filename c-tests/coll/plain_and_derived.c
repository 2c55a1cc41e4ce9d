/* ranks: 2 3 5; only: volley */
/* Ranks that give a predefined type, and take the fast path, agree with ranks that give a derived one. */
#include "../check.h"

enum { MOST = 4200 };
static int data[MOST], result[MOST + 1];

int main(void) {
  const int counts[] = {0, 1, 8, 9, 500, 1365, 1366, 4095, 4096, MOST};
  int rank, size;
  MPI_Datatype derived;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Type_contiguous(1, MPI_INT, &derived);
  MPI_Type_commit(&derived);
  for (int round = 0; round < 210; round++) {
    int count = counts[round % 10], root = round / 10 % size, in_place = round % 7 < 3, base = size * (size - 1) / 2;
    MPI_Datatype type = (round + rank) % 3 ? MPI_INT : derived;
    result[count] = -1;
    for (int i = 0; i < count; i++) data[i] = result[i] = rank + i * round;
    MPI_Allreduce(in_place ? MPI_IN_PLACE : data, result, count, type, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < count; i++) CHECK_EQ(result[i], base + size * i * round);

    memcpy(result, data, count * sizeof *data);
    const void *operand = in_place && rank == root ? MPI_IN_PLACE : data;
    MPI_Reduce(operand, rank == root ? result : NULL, count, type, MPI_SUM, root, MPI_COMM_WORLD);
    MPI_Bcast(result, count, type, root, MPI_COMM_WORLD);
    for (int i = 0; i < count; i++) CHECK_EQ(result[i], base + size * i * round);
    CHECK_EQ(result[count], -1);
  }
  MPI_Type_free(&derived);
  return MPI_Finalize();
}
