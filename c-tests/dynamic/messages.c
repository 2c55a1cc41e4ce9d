/* ranks: 1 2 */
/* Messages of every size and mode between two jobs, expected and unexpected, in both directions. */
#include "dynamic.h"

enum { STANDARD, SYNCHRONOUS, BUFFERED, READY, PERSISTENT, STRIDED, MODES };
static const int SIZES[] = {0, 1, 32, 33, 2048, 2049, 32768, 65536, 65537, 300001, 3 << 20};
static MPI_Comm inter;

static void send_one(int mode, int len, int allocated) {
  unsigned char *bytes = patterned(len, mode), *data;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Datatype strided;
  int step = mode == STRIDED ? 2 : 1;
  if (allocated) MPI_Alloc_mem(step * len + 1, NONE, &data);
  else data = malloc(step * len + 1);
  for (int i = 0; i < len; i++) data[step * i] = bytes[i];
  MPI_Type_vector(len, 1, 2, MPI_BYTE, &strided);
  MPI_Type_commit(&strided);
  if (mode == READY) MPI_Recv(NULL, 0, MPI_BYTE, rank, MODES, inter, MPI_STATUS_IGNORE);
  if (mode == STANDARD) MPI_Send(data, len, MPI_BYTE, rank, mode, inter);
  if (mode == SYNCHRONOUS) MPI_Issend(data, len, MPI_BYTE, rank, mode, inter, &request);
  if (mode == BUFFERED) MPI_Bsend(data, len, MPI_BYTE, rank, mode, inter);
  if (mode == READY) MPI_Rsend(data, len, MPI_BYTE, rank, mode, inter);
  if (mode == PERSISTENT) MPI_Send_init(data, len, MPI_BYTE, rank, mode, inter, &request), MPI_Start(&request);
  if (mode == STRIDED) MPI_Isend(data, 1, strided, rank, mode, inter, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (mode == PERSISTENT) MPI_Request_free(&request);
  MPI_Type_free(&strided);
  allocated ? (void)MPI_Free_mem(data) : free(data);
  free(bytes);
}

static void receive_one(int mode, int len, int late) {
  unsigned char *data = calloc(len + 1, 1);
  MPI_Request request;
  MPI_Message message;
  MPI_Status status;
  if (late && mode != READY) {
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, inter, &message, &status);
    MPI_Imrecv(data, len, MPI_BYTE, &message, &request);
  } else {
    MPI_Irecv(data, len + 1, MPI_BYTE, rank, mode, inter, &request);
  }
  if (mode == READY) MPI_Send(NULL, 0, MPI_BYTE, rank, MODES, inter);
  MPI_Wait(&request, &status);
  CHECK(status.MPI_SOURCE == rank && status.MPI_TAG == mode && count_of(&status, MPI_BYTE) == len);
  CHECK(has_pattern(data, len, mode) && data[len] == 0);
  free(data);
}

/* More than any queue holds keeps its order. */
static void flood(void) {
  enum { COUNT = 3000 };
  static int numbers[COUNT];
  static MPI_Request sends[COUNT];
  for (int i = 0; i < COUNT; i++) numbers[i] = i, MPI_Isend(&numbers[i], 1, MPI_INT, rank, 0, inter, &sends[i]);
  for (int i = 0, number; i < COUNT; i++) {
    MPI_Recv(&number, 1, MPI_INT, rank, 0, inter, MPI_STATUS_IGNORE);
    CHECK_EQ(number, i);
  }
  for (int i = 0; i < COUNT; i++) MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
  int room = 16 << 20;
  void *attached = malloc(room);
  start_as(argv[0], MPI_THREAD_SINGLE);
  inter = argc > 1 ? parent : spawn(WORLD, size, "child");
  MPI_Buffer_attach(attached, room);
  for (int i = 0; i < (int)(sizeof SIZES / sizeof *SIZES); i++) {
    for (int mode = 0; mode < MODES; mode++) {
      for (int turn = 0; turn < 2; turn++) {
        if (turn == is_child()) send_one(mode, SIZES[i], (i + turn) % 2);
        else receive_one(mode, SIZES[i], (mode + turn) % 2);
      }
    }
  }
  flood();
  MPI_Buffer_detach(&attached, &room);
  free(attached);
  if (!is_child()) part(&inter);
  return finish();
}
