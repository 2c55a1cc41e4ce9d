/* `pair single|multiple FILE ROUNDS`: two ranks exchange 8-byte messages, for counting instructions.
 *
 * They take turns through a word in FILE, outside MPI. So each receive finds its message there, and no call waits. */
#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WARM_UP = 1000 };

static int rank;
static atomic_long *messages_sent;

static void exchange(long first, long rounds) {
  for (long message = 2 * first; message < 2 * (first + rounds); message++) {
    long word = message;
    if (message % 2 == rank) {
      MPI_Send(&word, 1, MPI_LONG, 1 - rank, 0, MPI_COMM_WORLD);
      atomic_store(messages_sent, message + 1);
    } else {
      while (atomic_load(messages_sent) <= message) sched_yield();
      word = -1;
      MPI_Recv(&word, 1, MPI_LONG, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      if (word != message) MPI_Abort(MPI_COMM_WORLD, 3);
    }
  }
}

/* Callgrind zeroes its counts on entering this. */
__attribute__((noinline)) void counted(long rounds) { exchange(WARM_UP, rounds); }

int main(int argc, char **argv) {
  int provided, file = argc == 4 ? open(argv[2], O_RDWR | O_CREAT, 0600) : -1;
  if (file < 0 || ftruncate(file, sizeof *messages_sent) != 0) return EXIT_FAILURE;
  messages_sent = mmap(NULL, sizeof *messages_sent, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (messages_sent == MAP_FAILED) return EXIT_FAILURE;

  MPI_Init_thread(NULL, NULL, strcmp(argv[1], "multiple") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  exchange(0, WARM_UP);
  counted(atol(argv[3]));
  return MPI_Finalize();
}
