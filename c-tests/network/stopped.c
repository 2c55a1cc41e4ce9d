/* ranks: 2; env: VOLLEY_TRANSPORT=ucx UCX_KEEPALIVE_INTERVAL=50ms; only: volley */
/* A rank that is stopped, as by a debugger, for longer than UCX's timers run is not lost: neither while another connects
 * to it, nor while another fills its connection. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
enum { MESSAGES = 200, WORDS = 1024, LARGE = 1 << 16 };

/* All threads stop, until a child continues them. */
static void stop_for_a_while(void) {
  pid_t parent = getpid(), child = fork();
  CHECK(child >= 0);
  if (child == 0) kill(parent, SIGSTOP), sleep(1), _exit(kill(parent, SIGCONT));
  CHECK_EQ(waitpid(child, NULL, 0), child);
}

int main(void) {
  static int words[LARGE], in[LARGE];
  static MPI_Request requests[MESSAGES + 1];
  int rank;
  /* This stands in for UCX's default of 30 s. In the environment it would be the user's wish, which Volley follows. */
  FILE *settings = fopen("ucx.conf", "a");
  CHECK(settings && fputs("UCX_UD_TIMEOUT=0.3s\n", settings) >= 0 && fclose(settings) == 0);
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(WORLD, &rank);
  for (int i = 0; i < LARGE; i++) words[i] = i;
  for (int round = 0; round < 2; round++) {
    if (rank == 0) {
      usleep(100000);
      for (int i = 0; i <= MESSAGES; i++)
        MPI_Isend(words + i % MESSAGES, i < MESSAGES ? WORDS : LARGE, MPI_INT, 1, i, WORLD, &requests[i]);
      for (int i = 0; i <= MESSAGES; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    } else {
      stop_for_a_while();
      for (int i = 0; i <= MESSAGES; i++) {
        MPI_Recv(in, LARGE, MPI_INT, 0, i, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(in[WORDS - 1], i % MESSAGES + WORDS - 1);
      }
      CHECK_EQ(in[LARGE - 1], LARGE - 1);
    }
    MPI_Barrier(WORLD);
  }
  return MPI_Finalize();
}
