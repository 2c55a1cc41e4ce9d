/* ranks: 2; only: volley */
/* The space of a send buffer is counted, and comes back when messages have left. Also Isendrecv. */
#include "common.h"

enum { LARGE = 200000 };

int main(void) {
  start(MPI_THREAD_SINGLE);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  int space = 2 * (LARGE + MPI_BSEND_OVERHEAD), peer = rank ^ 1;
  unsigned char *out = patterned(LARGE, rank), *in = malloc(LARGE), *buffer = malloc(space);
  MPI_Buffer_attach(buffer, space);
  CHECK_ERROR(MPI_Buffer_attach(buffer, space), MPI_ERR_BUFFER);
  for (int i = 0; i < 2; i++) CHECK_EQ(MPI_Bsend(out, LARGE, MPI_BYTE, peer, 0, WORLD), MPI_SUCCESS);
  CHECK_ERROR(MPI_Bsend(out, LARGE, MPI_BYTE, peer, 0, WORLD), MPI_ERR_BUFFER);
  memset(out, 0, LARGE);
  MPI_Barrier(WORLD);
  for (int i = 0; i < 2; i++) {
    MPI_Recv(in, LARGE, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(has_pattern(in, LARGE, peer));
  }
  void *returned;
  MPI_Buffer_detach(&returned, &space);
  CHECK(returned == buffer);

#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
  MPI_Request request;
  int flag;
  MPI_Comm_attach_buffer(WORLD, MPI_BUFFER_AUTOMATIC, 0);
  for (int i = 0; i < 5; i++) CHECK_EQ(MPI_Bsend(in, LARGE, MPI_BYTE, peer, 0, WORLD), MPI_SUCCESS);
  MPI_Comm_iflush_buffer(WORLD, &request);
  MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  CHECK(!flag);
  MPI_Barrier(WORLD);
  for (int i = 0; i < 5; i++) MPI_Recv(out, LARGE, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_detach_buffer(WORLD, &returned, &space);
  CHECK(returned == MPI_BUFFER_AUTOMATIC && has_pattern(out, LARGE, rank));

  MPI_Status status;
  MPI_Isendrecv_replace(out, LARGE, MPI_BYTE, peer, 6, peer, 6, WORLD, &request);
  MPI_Wait(&request, &status);
  CHECK(status.MPI_TAG == 6 && count_of(&status, MPI_BYTE) == LARGE && has_pattern(out, LARGE, peer));
#endif
  free(out), free(in), free(buffer);
  return MPI_Finalize();
}
