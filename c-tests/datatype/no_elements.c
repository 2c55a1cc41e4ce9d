/* ranks: 2; only: volley */
/* A count of zero needs neither a buffer nor a datatype that could be used. */
#include "../check.h"

#define WORLD MPI_COMM_WORLD
#define OK(call) CHECK_EQ(call, MPI_SUCCESS)

static void communicate(MPI_Datatype type, int other) {
  int zeros[] = {0, 0};
  MPI_Datatype types[] = {type, type};
  MPI_Request requests[2];
  OK(MPI_Isend(NULL, 0, type, other, 0, WORLD, &requests[0]));
  OK(MPI_Irecv(NULL, 0, type, other, 0, WORLD, &requests[1]));
  OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  OK(MPI_Sendrecv(NULL, 0, type, other, 0, NULL, 0, type, other, 0, WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Bcast(NULL, 0, type, 0, WORLD));
  OK(MPI_Gather(NULL, 0, type, NULL, 0, type, 0, WORLD));
  OK(MPI_Scatterv(NULL, zeros, NULL, type, NULL, 0, type, 0, WORLD));
  OK(MPI_Allgatherv(NULL, 0, type, NULL, zeros, zeros, type, WORLD));
  OK(MPI_Alltoall(NULL, 0, type, NULL, 0, type, WORLD));
  OK(MPI_Alltoallw(NULL, zeros, zeros, types, NULL, zeros, zeros, types, WORLD));
  OK(MPI_Allreduce(NULL, NULL, 0, type, MPI_SUM, WORLD));
  OK(MPI_Reduce(NULL, NULL, 0, type, MPI_MAXLOC, 0, WORLD));
  OK(MPI_Reduce_scatter(NULL, NULL, zeros, type, MPI_SUM, WORLD));
  OK(MPI_Reduce_local(NULL, NULL, 0, type, MPI_SUM));
}

static void access_and_pack(MPI_Datatype type, int other, MPI_Win win, MPI_File file) {
  int position = 0, bytes = -1;
  MPI_Status status;
  OK(MPI_Put(NULL, 0, type, other, 0, 0, type, win));
  OK(MPI_Get(NULL, 0, type, other, 0, 0, type, win));
  OK(MPI_Accumulate(NULL, 0, type, other, 0, 0, type, MPI_SUM, win));
  OK(MPI_Get_accumulate(NULL, 0, type, NULL, 0, type, other, 0, 0, type, MPI_SUM, win));
  OK(MPI_File_write_all(file, NULL, 0, type, &status));
  OK(MPI_File_read_at(file, 0, NULL, 0, type, &status));
  OK(MPI_Pack(NULL, 0, type, NULL, 0, &position, WORLD));
  OK(MPI_Unpack(NULL, 0, &position, NULL, 0, type, WORLD));
  OK(MPI_Pack_size(0, type, WORLD, &bytes));
  CHECK(position == 0 && bytes == 0);
}

int main(void) {
  int rank, exposed;
  MPI_Datatype loose;
  MPI_File file;
  MPI_Win win;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Type_vector(2, 1, 2, MPI_INT, &loose);
  MPI_Win_create(&exposed, sizeof exposed, 1, MPI_INFO_NULL, WORLD, &win);
  OK(MPI_File_open(WORLD, "no_elements", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file));
  MPI_Win_fence(0, win);
  communicate(MPI_DATATYPE_NULL, !rank), access_and_pack(MPI_DATATYPE_NULL, !rank, win, file);
  communicate(loose, !rank), access_and_pack(loose, !rank, win, file);
  MPI_Win_fence(0, win);
  MPI_File_close(&file), MPI_Win_free(&win), MPI_Type_free(&loose);
  return MPI_Finalize();
}
