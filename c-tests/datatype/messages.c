/* ranks: 2 */
/* Messages pass between different layouts of one signature, and their statuses count partial elements. */
#include "check.h"

static int rank;

static void columns_become_blocks(int length) {
  MPI_Datatype type;
  long *data = malloc(4 * length * sizeof *data);
  for (int i = 0; i < 4 * length; i++) data[i] = rank ? -1 : i;
  rank ? MPI_Type_vector(length / 3, 3, 5, MPI_LONG, &type) : MPI_Type_vector(length, 1, 4, MPI_LONG, &type);
  MPI_Type_commit(&type);
  MPI_Request request;
  if (rank) MPI_Irecv(data, 1, type, 0, 0, MPI_COMM_WORLD, &request);
  else MPI_Isend(data, 1, type, 1, 0, MPI_COMM_WORLD, &request);
  MPI_Type_free(&type);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int i = 0; rank && i < 4 * length; i++)
    CHECK_EQ(data[i], i % 5 < 3 && i / 5 < length / 3 ? 4 * (i / 5 * 3 + i % 5) : -1);
  free(data);
}

static void partial_elements(void) {
  struct {
    int key[2];
    double value;
  } records[2] = {{{1, 2}, 3}, {{4, 5}, 6}};
  MPI_Datatype whole, cut, types[] = {MPI_INT, MPI_DOUBLE, MPI_INT};
  MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 8}, types, &whole);
  MPI_Type_create_struct(3, (int[]){2, 1, 1}, (MPI_Aint[]){0, 8, 16}, types, &cut);
  MPI_Type_commit(&whole);
  MPI_Type_commit(&cut);
  if (rank == 0) {
    MPI_Send(records, 1, cut, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Status status;
    MPI_Count elements;
    int count;
    memset(records, 0, sizeof records);
    MPI_Recv(records, 2, whole, 0, 0, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, whole, &count);
    MPI_Get_elements_c(&status, whole, &elements);
    CHECK(count == MPI_UNDEFINED && elements == 4 && records[1].key[0] == 4 && records[1].key[1] == 0);

    MPI_Status_set_elements_x(&status, MPI_INT, 1LL << 32);
    MPI_Get_count(&status, MPI_INT, &count);
    MPI_Get_count_c(&status, MPI_INT, &elements);
    CHECK(count == MPI_UNDEFINED && elements == 1LL << 32);
  }
  MPI_Type_free(&whole);
  MPI_Type_free(&cut);
}

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int length = 3; length < 300000; length *= 7) columns_become_blocks(length);
  partial_elements();
  return MPI_Finalize();
}
