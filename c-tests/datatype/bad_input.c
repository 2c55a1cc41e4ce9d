/* only: volley */
/* Bad arguments give the right class of error, and nothing is written past a buffer. */
#include "check.h"

#define INTS(...) ((int[]){__VA_ARGS__})

int main(void) {
  MPI_Datatype type = MPI_INT, huge;
  int data[4] = {1, 2, 3, 4}, packed[4] = {0}, position = 0, length;
  char message[MPI_MAX_ERROR_STRING];
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);

  CHECK_ERROR(MPI_Type_free(&type), MPI_ERR_TYPE);
  CHECK_ERROR(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
  CHECK_ERROR(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE);
  CHECK_ERROR(MPI_Type_indexed(2, INTS(1, -1), INTS(0, 1), MPI_INT, &type), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Type_vector_c(1LL << 40, 1, 1LL << 40, MPI_INT, &type), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Type_create_f90_real(40, 1, &type), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &type), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Type_get_contents(MPI_INT, 0, 0, 0, NULL, NULL, NULL), MPI_ERR_TYPE);
  int *block = INTS(MPI_DISTRIBUTE_BLOCK);
  int code = MPI_Type_create_darray(2, 0, 1, INTS(9), block, INTS(4), INTS(2), MPI_ORDER_C, MPI_INT, &type);
  CHECK_ERROR(code, MPI_ERR_ARG);
  code = MPI_Type_create_subarray(1, INTS(4), INTS(5), INTS(0), MPI_ORDER_C, MPI_INT, &type);
  MPI_Error_string(code, message, &length);
  CHECK(strstr(message, "array_of_subsizes[0] is 5"));

  MPI_Type_contiguous(4, MPI_INT, &type);
  CHECK_ERROR(MPI_Type_get_contents(type, 0, 0, 1, packed, NULL, &huge), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Pack(data, 1, type, packed, sizeof packed, &position, MPI_COMM_SELF), MPI_ERR_TYPE);
  MPI_Type_commit(&type);
  CHECK_ERROR(MPI_Pack(data, 1, type, packed, sizeof packed - 1, &position, MPI_COMM_SELF), MPI_ERR_TRUNCATE);
  CHECK_ERROR(MPI_Unpack(packed, 4, &position, data, 1, type, MPI_COMM_SELF), MPI_ERR_TRUNCATE);
  CHECK(position == 0 && packed[0] == 0 && data[0] == 1);
  CHECK_ERROR(MPI_Pack_external_size("native", 1, type, &(MPI_Aint){0}), MPI_ERR_UNSUPPORTED_DATAREP);

  MPI_Type_create_resized(type, 0, 1LL << 62, &huge);
  MPI_Type_commit(&huge);
  CHECK_ERROR(MPI_Pack(data, 3, huge, packed, sizeof packed, &position, MPI_COMM_SELF), MPI_ERR_COUNT);

  CHECK_ERROR(MPI_Reduce_local(data, packed, 1, MPI_FLOAT, MPI_BAND), MPI_ERR_OP);
  CHECK_ERROR(MPI_Reduce_local(data, packed, 1, MPI_INT, MPI_REPLACE), MPI_ERR_OP);
  CHECK_ERROR(MPI_Reduce_local(MPI_IN_PLACE, packed, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
  CHECK_ERROR(MPI_Op_free(&(MPI_Op){MPI_SUM}), MPI_ERR_OP);
  MPI_Type_free(&huge);
  MPI_Type_free(&type);
  return MPI_Finalize();
}
