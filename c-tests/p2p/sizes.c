/* ranks: 1 2 3; env: VOLLEY_SINGLE_COPY=auto; env: VOLLEY_SINGLE_COPY=never; env: VOLLEY_SINGLE_COPY=always */
/* Every send mode, at the sizes around each change of protocol, with the receive first and with the send first. */
#include "common.h"

typedef int Start(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static void pass_on(int len, Start *send, int receive_first) {
  int next = (rank + 1) % size, previous = (rank + size - 1) % size;
  unsigned char *out = patterned(len, rank + len), *in = calloc(len + 2, 1);
  MPI_Request requests[2];
  MPI_Status statuses[2];
  if (receive_first) MPI_Irecv(in, len + 1, MPI_BYTE, previous, len, WORLD, &requests[0]);
  else send(out, len, MPI_BYTE, next, len, WORLD, &requests[1]);
  MPI_Barrier(WORLD);
  if (receive_first) send(out, len, MPI_BYTE, next, len, WORLD, &requests[1]);
  else MPI_Irecv(in, len + 1, MPI_BYTE, previous, len, WORLD, &requests[0]);
  MPI_Waitall(2, requests, statuses);
  CHECK(has_pattern(in, len, previous + len) && in[len] == 0);
  CHECK(statuses[0].MPI_SOURCE == previous && statuses[0].MPI_TAG == len);
  CHECK_EQ(count_of(&statuses[0], MPI_BYTE), len);

  MPI_Sendrecv_replace(in, len, MPI_BYTE, previous, 0, next, 0, WORLD, MPI_STATUS_IGNORE);
  CHECK(has_pattern(in, len, rank + len));
  free(out), free(in);
}

static void all_modes(int len) {
  for (int receive_first = 0; receive_first < 2; receive_first++) {
    pass_on(len, MPI_Isend, receive_first);
    pass_on(len, MPI_Issend, receive_first);
    pass_on(len, MPI_Ibsend, receive_first);
  }
  pass_on(len, MPI_Irsend, 1);
}

int main(void) {
  start(MPI_THREAD_SINGLE);
  int space = 16 << 20;
  void *buffer = malloc(space);
  MPI_Buffer_attach(buffer, space);
  for (int len = 0; len < 40; len++) all_modes(len);
  for (int len = 64; len <= 128 << 10; len *= 2) all_modes(len), all_modes(len + 1);
  pass_on((9 << 20) + 5, MPI_Isend, 0);
  MPI_Buffer_detach(&buffer, &space);
  CHECK_EQ(space, 16 << 20);
  free(buffer);
  return MPI_Finalize();
}
