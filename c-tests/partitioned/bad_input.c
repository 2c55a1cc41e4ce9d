/* ranks: 1 */
/* Misuse of partitioned requests gives errors, and never writes past the receive buffer. */
#include "../check.h"

#define SELF MPI_COMM_SELF

int main(void) {
  int out[4] = {1, 2, 3, 4}, in[4] = {0}, flag = 0;
  MPI_Request send, receive, plain;
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(SELF, MPI_ERRORS_RETURN);
  CHECK_ERROR(MPI_Precv_init(in, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, SELF, MPI_INFO_NULL, &receive), MPI_ERR_RANK);
  CHECK_ERROR(MPI_Precv_init(in, 1, 1, MPI_INT, 0, MPI_ANY_TAG, SELF, MPI_INFO_NULL, &receive), MPI_ERR_TAG);
  CHECK_ERROR(MPI_Psend_init(out, 8, (MPI_Count)1 << 62, MPI_INT, 0, 0, SELF, MPI_INFO_NULL, &send), MPI_ERR_COUNT);
  MPI_Send_init(out, 1, MPI_INT, 0, 0, SELF, &plain);
  CHECK_ERROR(MPI_Pready(0, plain), MPI_ERR_REQUEST);
  MPI_Request_free(&plain);

  MPI_Psend_init(out, 2, 2, MPI_INT, 0, 0, SELF, MPI_INFO_NULL, &send);
  MPI_Precv_init(in, 3, 1, MPI_INT, 0, 0, SELF, MPI_INFO_NULL, &receive);
  CHECK(MPI_Parrived(receive, 0, &flag) == MPI_SUCCESS && flag);
  CHECK_ERROR(MPI_Pready(0, send), MPI_ERR_REQUEST);
  MPI_Start(&send), MPI_Start(&receive), MPI_Pready(0, send);
  CHECK_ERROR(MPI_Pready(0, send), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Pready_range(1, 2, send), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Pready(0, receive), MPI_ERR_REQUEST);
  CHECK_ERROR(MPI_Parrived(receive, 3, &flag), MPI_ERR_ARG);
  CHECK(MPI_Pready(1, send) == MPI_SUCCESS);
  CHECK_ERROR(MPI_Wait(&receive, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
  CHECK(MPI_Wait(&send, MPI_STATUS_IGNORE) == MPI_SUCCESS && in[2] == 3 && in[3] == 0);
  MPI_Request_free(&send), MPI_Request_free(&receive);

  MPI_Psend_init(out, 1, 4, MPI_INT, MPI_PROC_NULL, 0, SELF, MPI_INFO_NULL, &send);
  MPI_Start(&send);
  CHECK(MPI_Pready(0, send) == MPI_SUCCESS && MPI_Wait(&send, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  MPI_Request_free(&send);
  return MPI_Finalize();
}
