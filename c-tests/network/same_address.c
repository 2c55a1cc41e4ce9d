/* ranks: 2; env: VOLLEY_TRANSPORT=ucx */
/* Memory is freed and allocated again, most likely at the same address. A network that caches its registrations by
 * address must not use the old pages. */
#include "check.h"

enum { BYTES = 1 << 20, ROUNDS = 3 };
static int rank;

static void check_bytes(const char *bytes, int value) {
  for (int at = 0; at < BYTES; at += 512) CHECK_EQ(bytes[at], value);
}

/* Rank 0 sends `memory` to rank 1, which sends other contents back. */
static void send_back_and_forth(char *memory, int round) {
  for (int sender = 0; sender < 2; sender++) {
    if (rank == sender) MPI_Send(memset(memory, 10 * round + sender, BYTES), BYTES, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
    else MPI_Recv(memory, BYTES, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check_bytes(memory, 10 * round + sender);
  }
}

static void put_and_get(MPI_Win win, char *memory, int round) {
  static char data[BYTES];
  memset(data, round, BYTES);
  MPI_Win_fence(0, win);
  MPI_Put(data, BYTES, MPI_BYTE, !rank, 0, BYTES, MPI_BYTE, win);
  MPI_Win_fence(0, win);
  check_bytes(memory, round);
  memset(memory, 100 + round, BYTES);
  MPI_Win_fence(0, win);
  MPI_Get(data, BYTES, MPI_BYTE, !rank, 0, BYTES, MPI_BYTE, win);
  MPI_Win_fence(0, win);
  check_bytes(data, 100 + round);
}

int main(void) {
  char *memory;
  MPI_Win win;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int round = 1; round <= ROUNDS; round++) {
    MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    put_and_get(win, memory, round);
    MPI_Win_free(&win);
  }
  for (int round = 1; round <= ROUNDS; round++) {
    MPI_Win_allocate_shared(BYTES, 1, MPI_INFO_NULL, MPI_COMM_SELF, &memory, &win);
    send_back_and_forth(memory, round);
    MPI_Win_free(&win);
  }
  for (int round = 1; round <= ROUNDS; round++) {
    /* So large a block is a mapping of its own, which `free` unmaps. */
    MPI_Alloc_mem(64 * BYTES, MPI_INFO_NULL, &memory);
    MPI_Win_create(memory, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    put_and_get(win, memory, round);
    MPI_Win_free(&win);
    send_back_and_forth(memory, round);
    MPI_Free_mem(memory);
  }
  return MPI_Finalize();
}
