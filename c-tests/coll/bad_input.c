/* ranks: 2; only: volley */
/* A bad argument gives its error class and is named, and the communicator stays usable. */
#include "errors.h"
#include "forms.h"

int main(void) {
  int a[4] = {1, 1}, b[4], ones[] = {1, 1}, steps[] = {0, 1}, negative[] = {1, -1};
  const MPI_Count huge = (MPI_Count)1 << 62, wide_ones[] = {1, 1}, huges[] = {huge, huge};
  const MPI_Aint far[] = {0, huge}, near[] = {0, 0};
  MPI_Datatype loose, types[2] = {MPI_INT, MPI_DATATYPE_NULL};
  MPI_Comm inter;
  MPI_Request request;
  start();
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Type_contiguous(1, MPI_INT, &loose);

  CHECK_SAYS(MPI_Bcast(a, 1, MPI_INT, 2, WORLD), MPI_ERR_ROOT, "root is 2", "0 to 1");
  CHECK_SAYS(MPI_Reduce(a, b, 1, MPI_INT, MPI_SUM, MPI_ROOT, WORLD), MPI_ERR_ROOT, "root is", "0 to 1");
  CHECK_SAYS(MPI_Ibcast(a, -1, MPI_INT, 0, WORLD, &request), MPI_ERR_COUNT, "count is -1", "negative");
  CHECK_SAYS(MPI_Bcast(NULL, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER, "buffer", "null");
  CHECK_SAYS(MPI_Ibarrier(WORLD, NULL), MPI_ERR_ARG, "request", "null");
  CHECK_SAYS(MPI_Allgather(a, 1, MPI_INT, b, 1, loose, WORLD), MPI_ERR_TYPE, "recvtype", "committed");
  CHECK_SAYS(MPI_Allreduce(a, b, 1, loose, MPI_SUM, WORLD), MPI_ERR_TYPE, "datatype", "committed");
  CHECK_SAYS(MPI_Allreduce(a, b, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP, "MPI_BAND", "MPI_FLOAT");
  CHECK_SAYS(MPI_Scan(a, b, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP, "op", "MPI_REPLACE");
  CHECK_SAYS(MPI_Reduce(a, b, 1, MPI_INT, MPI_OP_NULL, 0, WORLD), MPI_ERR_OP, "op", "MPI_OP_NULL");
  CHECK_SAYS(MPI_Allreduce(a, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER, "recvbuf", "MPI_IN_PLACE");
  CHECK_SAYS(MPI_Gather(MPI_IN_PLACE, 1, MPI_INT, b, 1, MPI_INT, !rank, WORLD), MPI_ERR_BUFFER, "sendbuf", "IN_PLACE");
  CHECK_SAYS(MPI_Alltoall(a, 2, MPI_INT, b, 1, MPI_INT, WORLD), MPI_ERR_TRUNCATE, "make 8 bytes", "make 4");
  CHECK_SAYS(MPI_Allgatherv(a, 1, MPI_INT, b, negative, steps, MPI_INT, WORLD), MPI_ERR_COUNT, "recvcounts[1]", "-1");
  CHECK_SAYS(MPI_Allgatherv(a, 1, MPI_INT, b, ones, NULL, MPI_INT, WORLD), MPI_ERR_ARG, "displs", "null");
  CHECK_SAYS(MPI_Alltoallw(a, ones, steps, types, b, ones, steps, types, WORLD), MPI_ERR_TYPE, "types[1]", "NULL");
  CHECK_SAYS(MPI_Neighbor_alltoall(a, 1, MPI_INT, b, 1, MPI_INT, WORLD),
             MPI_ERR_TOPOLOGY, "MPI_COMM_WORLD", "topology");

  CHECK_SAYS(MPI_Alltoall_c(a, huge, MPI_BYTE, b, huge, MPI_BYTE, WORLD), MPI_ERR_COUNT, "recvcount", "overflows");
  CHECK_SAYS(MPI_Allgatherv_c(a, 1, MPI_INT, b, wide_ones, far, MPI_INT, WORLD), MPI_ERR_ARG, "displs[1]", "overflows");
  CHECK_SAYS(MPI_Allgatherv_c(a, 1, MPI_BYTE, b, huges, near, MPI_BYTE, WORLD),
             MPI_ERR_COUNT, "recvcounts", "overflows");
  CHECK_SAYS(MPI_Reduce_scatter_c(a, b, huges, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT, "recvcounts", "overflows");
  CHECK_ERROR(MPI_Bcast_c(a, huge, MPI_INT, 0, WORLD), MPI_ERR_COUNT);

  MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, !rank, 0, &inter);
  MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
  CHECK_SAYS(MPI_Exscan(a, b, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM, "comm", "intercommunicator");
  CHECK_SAYS(MPI_Allreduce(MPI_IN_PLACE, b, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER, "sendbuf", "MPI_IN_PLACE");
  CHECK_SAYS(MPI_Bcast(a, 1, MPI_INT, 1, inter), MPI_ERR_ROOT, "root is 1", "MPI_ROOT");

  CHECK_EQ(MPI_Allreduce(a, b, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
  CHECK_EQ(b[0], 2);
  MPI_Comm_free(&inter), MPI_Type_free(&loose);
  return MPI_Finalize();
}
