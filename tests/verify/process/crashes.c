/* crashes HOW: the last rank crashes or recovers in that way. tests/verify-process.py finds lines by their comments. */
#include <mpi.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int *volatile nowhere = (int *)8192;
static void (*volatile nothing)(void);
static volatile int bottom = -1;
static sigjmp_buf recovery;

static void recover(int signal) { siglongjmp(recovery, signal); }

static int descend(int depth) {
  volatile char room[1000] = {0};
  return depth == bottom ? 0 : descend(depth + 1) + room[0]; /* descends */
}

static inline __attribute__((always_inline)) void poke(void) { *nowhere = 1; }

static void crash(const char *how) {
  if (!strcmp(how, "write") || !strcmp(how, "all") || !strcmp(how, "busy")) *nowhere = 1; /* writes */
  if (!strcmp(how, "inlined")) poke();
  if (!strcmp(how, "overflow")) descend(0);
  if (!strcmp(how, "jump")) nothing(); /* jumps */
  if (!strcmp(how, "send")) MPI_Send(nowhere, 4, MPI_INT, 0, 0, MPI_COMM_WORLD); /* sends */
  if (!strcmp(how, "heap")) {
    char *volatile block = malloc(100000);
    memset(block, -1, 100016);
    free(block); /* frees */
  }
  if (!strcmp(how, "recover") && !sigsetjmp(recovery, 1)) *nowhere = 1;
  if (!strcmp(how, "child") && !fork()) *nowhere = 1;
  wait(NULL);
}

int main(int argc, char **argv) {
  int rank, size;
  if (!strcmp(argv[1], "recover")) signal(SIGSEGV, recover);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int i = 0; i < 3; i++) MPI_Barrier(MPI_COMM_WORLD); /* meets */
  if (rank == size - 1 || !strcmp(argv[1], "all")) crash(argv[1]); /* calls */
  if (!strcmp(argv[1], "busy")) sleep(50);
  return MPI_Finalize();
}
