/* ranks: 2; env: VOLLEY_TRANSPORT=ucx VOLLEY_UCX_EAGER_LIMIT=4096; env: VOLLEY_TRANSPORT=tcp; only: volley */
/* Messages around and above the eager limit, scattered at either end, cut short, cancelled, and never received. */
#include "check.h"

#define WORLD MPI_COMM_WORLD
enum { MOST = 300000, UNTOUCHED = -1 };
static int rank, words[2 * MOST + 1];

/* Sends `sent` words, of every `from`th, into room for `room` words, at every `to`th. */
static void transfer(int sent, int from, int room, int to) {
  int count = rank == 0 ? sent : room, stride = rank == 0 ? from : to, kept = sent < room ? sent : room;
  MPI_Datatype type;
  MPI_Type_vector(count, 1, stride, MPI_INT, &type);
  MPI_Type_commit(&type);
  for (int i = 0; i <= count * stride; i++) words[i] = rank == 0 ? i : UNTOUCHED;
  if (rank == 0) MPI_Send(words, 1, type, 1, 0, WORLD);
  else CHECK_ERROR(MPI_Recv(words, 1, type, 0, 0, WORLD, MPI_STATUS_IGNORE), sent > room ? MPI_ERR_TRUNCATE : 0);
  for (int i = 0; rank == 1 && i <= room * to; i++) CHECK_EQ(words[i], i % to || i / to >= kept ? UNTOUCHED : i / to * from);
  MPI_Type_free(&type);
}

static void cancel(void) {
  MPI_Request request;
  MPI_Status status;
  int flag;
  if (rank == 0) {
    MPI_Isend(words, MOST, MPI_INT, 1, 1, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(flag);
  }
  MPI_Barrier(WORLD);
  MPI_Iprobe(0, 1, WORLD, &flag, MPI_STATUS_IGNORE);
  CHECK(!flag);
}

/* The same behind so many messages that wait for their receives, that the later ones are offered in another way. */
static void behind_a_crowd(void) {
  enum { CROWD = 70, WORDS = 16385 };
  static int crowd[CROWD + WORDS];
  MPI_Request requests[CROWD];
  for (int i = 0; i < CROWD + WORDS; i++) crowd[i] = i;
  for (int i = 0; rank == 0 && i < CROWD; i++) MPI_Isend(crowd + i, WORDS, MPI_INT, 1, 3, WORLD, &requests[i]);
  transfer(WORDS, 1, WORDS, 1), transfer(WORDS, 2, WORDS - 1, 2), transfer(WORDS, 1, 0, 1);
  cancel();
  for (int i = 0; i < CROWD; i++) {
    if (rank == 0) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    else MPI_Recv(words, WORDS, MPI_INT, 0, 3, WORLD, MPI_STATUS_IGNORE), CHECK(words[WORDS - 1] == i + WORDS - 1);
  }
}

int main(void) {
  const int sizes[] = {1024, 1025, 16384, 16385, MOST};
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  for (int s = 0; s < 5; s++)
    for (int strides = 0; strides < 4; strides++) {
      int rooms[] = {sizes[s], MOST, sizes[s] - 1, 0};
      for (int r = 0; r < 4; r++) transfer(sizes[s], 1 + strides / 2, rooms[r], 1 + strides % 2);
    }
  cancel();
  behind_a_crowd();

  /* That nobody receives this one is the program's fault, but the job still ends. */
  MPI_Request request;
  if (rank == 0) MPI_Isend(words, MOST, MPI_INT, 1, 2, WORLD, &request), MPI_Request_free(&request);
  MPI_Barrier(WORLD);
  return MPI_Finalize();
}
