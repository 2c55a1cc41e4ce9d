/* ranks: 2 4 6; only: volley; env: VOLLEY_SINGLE_COPY=auto; env: VOLLEY_SINGLE_COPY=never */
/* A collective that has returned an error neither writes nor reads the program's buffers again, though a rank is late. */
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

enum { BLOCK = 1 << 20 };

static int rank, size;

static char *mapped(void) {
  char *memory = mmap(NULL, (size_t)size * BLOCK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(memory != MAP_FAILED);
  return memset(memory, 1, (size_t)size * BLOCK);
}

static void mismatch(int nonblocking) {
  MPI_Comm comm;
  MPI_Request request;
  char *send = mapped(), *receive = mapped();
  int count = rank == size / 2 ? BLOCK / 2 : BLOCK, error;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  if (rank == size - 1) usleep(50000);
  if (nonblocking) {
    MPI_Ialltoall(send, count, MPI_BYTE, receive, count, MPI_BYTE, comm, &request);
    error = MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    error = MPI_Alltoall(send, count, MPI_BYTE, receive, count, MPI_BYTE, comm);
  }
  /* Nonblocking collectives between nodes compare only lengths, which a roomy receive passes. */
  CHECK(error != MPI_SUCCESS || (nonblocking && count == BLOCK));

  /* Reading it would now crash this rank, or fail the late one's copy. */
  CHECK_EQ(mprotect(send, (size_t)size * BLOCK, PROT_NONE), 0);
  memset(receive, 7, (size_t)size * BLOCK);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < 1000; i++) MPI_Iprobe(MPI_ANY_SOURCE, 0, comm, &(int){0}, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  for (long i = 0; i < (long)size * BLOCK; i++) CHECK_EQ(receive[i], 7);
}

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  mismatch(0);
  mismatch(1);
  /* It reports the messages that nobody has taken. */
  MPI_Finalize();
  return 0;
}
