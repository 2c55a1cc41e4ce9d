/* ranks: 2; only: volley */
/* Bad arguments give the standard's class and name the argument. Truncation writes nothing past the buffer. */
#include "common.h"

#define CHECK_NAMED(call, class, words) \
  do { \
    char text[MPI_MAX_ERROR_STRING]; \
    int code = call, len; \
    CHECK_ERROR(code, class); \
    MPI_Error_string(code, text, &len); \
    if (!strstr(text, words)) FAIL("\"%s\" lacks \"%s\"", text, words); \
  } while (0)

static void arguments(void) {
  int word = 0;
  MPI_Request request, stale;
  CHECK_NAMED(MPI_Send(&word, 1, MPI_INT, 8, 0, WORLD), MPI_ERR_RANK, "MPI_Send: dest is 8");
  CHECK_NAMED(MPI_Send(&word, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK, "dest");
  CHECK_NAMED(MPI_Send(&word, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG, "tag");
  CHECK_NAMED(MPI_Send(&word, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT, "count is -1");
  CHECK_NAMED(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "buf");
  CHECK_NAMED(MPI_Send(&word, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE, "datatype");
  CHECK_NAMED(MPI_Send(&word, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM, "comm");
  CHECK_NAMED(MPI_Recv(&word, 1, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_RANK, "MPI_Recv: source is 2");
  CHECK_NAMED(MPI_Irecv(&word, 1, MPI_INT, 0, -7, WORLD, &request), MPI_ERR_TAG, "tag is -7");
  CHECK_NAMED(MPI_Isend(&word, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG, "request");
  CHECK_NAMED(MPI_Bsend(&word, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "MPI_Buffer_attach");

  CHECK_EQ(MPI_Send(NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, WORLD), MPI_SUCCESS);

  MPI_Irecv(&word, 1, MPI_INT, rank, 0, WORLD, &request);
  stale = request;
  CHECK_NAMED(MPI_Start(&request), MPI_ERR_REQUEST, "not persistent");
  MPI_Send(&rank, 1, MPI_INT, rank, 0, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK_NAMED(MPI_Wait(&stale, MPI_STATUS_IGNORE), MPI_ERR_REQUEST, "freed");
  CHECK_NAMED(MPI_Waitall(1, &stale, MPI_STATUSES_IGNORE), MPI_ERR_REQUEST, "array_of_requests[0]");
}

/* Only `comm` returns errors, so each must reach the handler of the request's own communicator. */
static void truncation(MPI_Comm comm, int len, int room) {
  unsigned char *out = patterned(len, 1), *in = calloc(len, 1);
  MPI_Request requests[3];
  MPI_Status statuses[3];
  for (int i = 0; rank == 0 && i < 4; i++) CHECK_EQ(MPI_Send(out, i % 2 ? 0 : len, MPI_BYTE, 1, 3, comm), MPI_SUCCESS);
  if (rank == 1) {
    CHECK_NAMED(MPI_Recv(in, room, MPI_BYTE, 0, 3, comm, statuses), MPI_ERR_TRUNCATE, "rank 0 with tag 3");
    CHECK(count_of(statuses, MPI_BYTE) == room && has_pattern(in, room, 1));
    for (int i = 0; i < 3; i++) MPI_Irecv(in, i == 1 ? room : 0, MPI_BYTE, 0, 3, comm, &requests[i]);
    CHECK_NAMED(MPI_Waitall(3, requests, statuses), MPI_ERR_IN_STATUS, "array_of_requests[1]");
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[2].MPI_ERROR == MPI_SUCCESS);
    CHECK_ERROR(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
    for (int at = room; at < len; at++) CHECK_EQ(in[at], 0);
  }
  free(out), free(in);
}

int main(void) {
  start(MPI_THREAD_SINGLE);
  MPI_Comm comm;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  for (int len = 8; len < 1 << 21; len *= 8) truncation(comm, len, len - 1), truncation(comm, len, 3), truncation(comm, len, 0);
  MPI_Comm_free(&comm);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  arguments();
  return MPI_Finalize();
}
