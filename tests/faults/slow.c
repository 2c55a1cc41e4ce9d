/* slow SCENE: a correct program in which, for longer than it takes to prove a deadlock, all ranks wait for the last. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "p2p/common.h"

enum { LONG_S = 4, LARGE = 1 << 20 };
static int last;

/* Has a child stop this process once it has waited for a while, and let it go on much later. */
static void be_stopped(void) {
  pid_t self = getpid();
  if (fork() > 0) return;
  sleep(1), kill(self, SIGSTOP), sleep(1 + LONG_S), kill(self, SIGCONT), _exit(0);
}

/* The last rank is stopped inside its call, and only then does the first make its own. */
static void stopped(int sender, int len) {
  unsigned char *bytes = patterned(len, rank);
  if (rank == last) be_stopped();
  if (rank == 0) sleep(2);
  if (rank == sender) MPI_Send(bytes, len, MPI_BYTE, last - rank, 0, WORLD);
  if (rank == last - sender) MPI_Recv(bytes, len, MPI_BYTE, sender, 0, WORLD, MPI_STATUS_IGNORE);
  CHECK(rank != last - sender || has_pattern(bytes, len, sender));
}

static void long_lock(void) {
  int word = 0, one = 1;
  MPI_Win win;
  MPI_Win_create(&word, sizeof word, 1, MPI_INFO_NULL, WORLD, &win);
  if (rank == last) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last, 0, win);
  MPI_Barrier(WORLD);
  if (rank == last) sleep(LONG_S);
  else MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last, 0, win);
  MPI_Accumulate(&one, 1, MPI_INT, last, 0, 1, MPI_INT, MPI_SUM, win);
  MPI_Win_unlock(last, win);
  MPI_Win_free(&win);
  CHECK_EQ(word, rank == last ? size : 0);
}

/* Another program holds a lease on the file, which opening it has to wait for. */
static void slow_file(void) {
  MPI_File file;
  int ends[2];
  char byte;
  if (rank != last) return;
  CHECK_EQ(pipe(ends), 0);
  if (fork() == 0) {
    signal(SIGIO, SIG_IGN);
    CHECK(fcntl(open("slow", O_CREAT | O_RDONLY, 0600), F_SETLEASE, F_RDLCK) == 0 && write(ends[1], "", 1) == 1);
    sleep(LONG_S), _exit(0);
  }
  CHECK_EQ(read(ends[0], &byte, 1), 1);
  int mode = MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  CHECK_EQ(MPI_File_open(MPI_COMM_SELF, "slow", mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
  MPI_File_close(&file);
}

static void *send_late(void *unused) {
  sleep(LONG_S);
  MPI_Send(NULL, 0, MPI_INT, last, 0, WORLD);
  return unused;
}

static void computing_thread(void) {
  pthread_t thread;
  if (rank != last) return;
  pthread_create(&thread, NULL, send_late, NULL);
  MPI_Recv(NULL, 0, MPI_INT, last, 0, WORLD, MPI_STATUS_IGNORE);
  pthread_join(thread, NULL);
}

static void slow_sum(void *in, void *inout, int *len, MPI_Datatype *type) {
  static int calls;
  if (calls++ == 0) sleep(LONG_S);
  MPI_Reduce_local(in, inout, *len, *type, MPI_SUM);
}

static void long_callback(void) {
  int one = 1, sum = 0;
  MPI_Op op;
  MPI_Request request;
  MPI_Op_create(slow_sum, 1, &op);
  MPI_Ireduce(&one, &sum, 1, MPI_INT, op, last, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(rank != last || sum == size);
}

int main(int argc, char **argv) {
  CHECK_EQ(argc, 2);
  start(MPI_THREAD_MULTIPLE);
  last = size - 1;
  MPI_Barrier(WORLD);
  if (!strcmp(argv[1], "stopped-receiver")) stopped(0, 1);
  else if (!strcmp(argv[1], "stopped-sender")) stopped(last, LARGE);
  else if (!strcmp(argv[1], "lock")) long_lock();
  else if (!strcmp(argv[1], "file")) slow_file();
  else if (!strcmp(argv[1], "thread")) computing_thread();
  else if (!strcmp(argv[1], "callback")) long_callback();
  else FAIL("there is no scene %s", argv[1]);
  MPI_Barrier(WORLD);
  return MPI_Finalize();
}
