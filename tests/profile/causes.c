/* causes SCENE [ROUNDS]: a job with one planted cause of slowness. The line that a finding should name is marked.
   Ranks sleep where they stand for computing, so that a machine with few cores does not blur the times. */
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define NO_STATUS MPI_STATUS_IGNORE
/* The milliseconds of a late rank's round. */
#define LATE 100

static int rank, size, rounds = 10;
static char large[1 << 20];

static void work(int milliseconds) { usleep(1000 * milliseconds); }

static double cpu_time(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

static void *burn(void *unused) {
  for (double end = cpu_time() + 0.02; cpu_time() < end;) continue;
  return unused;
}

static void bind_to_first_cpu(void) {
  cpu_set_t cpus;
  int first = 0;
  sched_getaffinity(0, sizeof cpus, &cpus);
  while (!CPU_ISSET(first, &cpus)) first++;
  CPU_ZERO(&cpus);
  CPU_SET(first, &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
}

static void balanced(void) {
  double sum = 1;
  work(LATE);
  MPI_Sendrecv_replace(large, 1000, MPI_CHAR, (rank + 1) % size, 0, (rank + size - 1) % size, 0, WORLD, NO_STATUS);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_MAX, WORLD);
}

static void imbalance(void) {
  double sum = 1;
  work(rank == size - 1 ? LATE : 10);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_MAX, WORLD); /* imbalance */
}

static void late_sender(void) {
  if (rank == 1) work(LATE), MPI_Send(large, 100, MPI_CHAR, 0, 0, WORLD);
  if (rank == 0) MPI_Recv(large, 100, MPI_CHAR, MPI_ANY_SOURCE, 0, WORLD, NO_STATUS); /* late-sender */
}

static void late_receiver(void) {
  if (rank == 0) MPI_Send(large, sizeof large, MPI_CHAR, 1, 0, WORLD); /* late-receiver */
  if (rank == 1) work(LATE), MPI_Recv(large, sizeof large, MPI_CHAR, 0, 0, WORLD, NO_STATUS);
}

/* Each rank waits for the next one, in a communicator that numbers them backwards. */
static void chain(void) {
  static MPI_Comm backwards = MPI_COMM_NULL;
  int place = size - 1 - rank;
  if (backwards == MPI_COMM_NULL) MPI_Comm_split(WORLD, 0, place, &backwards);
  if (place == 0) work(LATE);
  if (place > 0) MPI_Recv(large, 8, MPI_CHAR, place - 1, 0, backwards, NO_STATUS); /* chain */
  if (place < size - 1) MPI_Send(large, 8, MPI_CHAR, place + 1, 0, backwards);
}

static void requests(void) {
  MPI_Request both[2];
  if (rank == 2) work(LATE);
  MPI_Irecv(large, 8, MPI_CHAR, (rank + size - 1) % size, 0, WORLD, &both[0]);
  MPI_Issend(large + 8, 8, MPI_CHAR, (rank + 1) % size, 0, WORLD, &both[1]);
  MPI_Waitall(2, both, MPI_STATUSES_IGNORE); /* requests */
}

static void nonblocking(void) {
  MPI_Request request;
  if (rank == 1) work(LATE);
  MPI_Ibarrier(WORLD, &request);
  MPI_Wait(&request, NO_STATUS); /* nonblocking */
}

static void polling(void) {
  int found = 0;
  if (rank == 1) work(LATE), MPI_Send(large, 8, MPI_CHAR, 0, 0, WORLD);
  while (rank == 0 && !found) MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, NO_STATUS); /* polling */
  if (rank == 0) MPI_Recv(large, 8, MPI_CHAR, 1, 0, WORLD, NO_STATUS);
}

static void *exchange(void *tag) {
  if (rank == 1) work(LATE), MPI_Send(NULL, 0, MPI_CHAR, 0, (int)(long)tag, WORLD);
  if (rank == 0) MPI_Recv(NULL, 0, MPI_CHAR, 1, (int)(long)tag, WORLD, NO_STATUS); /* threads */
  return NULL;
}

static void in_threads(void *(*run)(void *)) {
  pthread_t others[2];
  for (long i = 0; i < 2; i++) pthread_create(&others[i], NULL, run, (void *)(i + 1));
  run(NULL);
  for (int i = 0; i < 2; i++) pthread_join(others[i], NULL);
}

static void threads(void) { in_threads(exchange); }

static void tiny(void) {
  for (int i = 0; i < 20000; i++) {
    if (rank == 0) MPI_Send(large, 8, MPI_CHAR, 1, 0, WORLD); /* tiny */
    if (rank == 1) MPI_Recv(large, 8, MPI_CHAR, 0, 0, WORLD, NO_STATUS);
  }
}

static void unexpected(void) {
  for (int tag = 0; tag < 20000; tag++) {
    if (rank == 0) MPI_Send(large, 512, MPI_CHAR, 1, tag, WORLD);
    if (rank == 1) MPI_Recv(large, 512, MPI_CHAR, 0, 19999 - tag, WORLD, NO_STATUS); /* unexpected */
  }
  MPI_Barrier(WORLD);
}

static void shared_core(void) {
  bind_to_first_cpu();
  burn(NULL);
  MPI_Barrier(WORLD); /* shared-core */
}

static void *burn_long(void *unused) {
  for (int i = 0; i < rounds; i++) burn(NULL);
  return unused;
}

static void crowded_threads(void) {
  if (rank == 1) bind_to_first_cpu(), in_threads(burn_long);
  MPI_Barrier(WORLD); /* crowded-threads */
  rounds = 0;
}

static void bulk(void) {
  for (int i = 0; i < 50; i++)
    MPI_Sendrecv_replace(large, sizeof large, MPI_CHAR, 1 - rank, 0, 1 - rank, 0, WORLD, NO_STATUS); /* bulk */
}

/* The job ends early, after rank 1 has kept the others waiting. */
static void ending(const char *how) {
  if (rank == 1) work(10 * LATE);
  if (rank == 1 && !strcmp(how, "abort")) MPI_Abort(WORLD, 3);
  if (rank == 1 && !strcmp(how, "exit")) exit(4);
  if (rank == 1 && !strcmp(how, "crash")) raise(SIGSEGV);
  if (rank == 1 && !strcmp(how, "killed")) raise(SIGKILL);
  if (rank == 1 && !strcmp(how, "hang")) pause();
  MPI_Barrier(WORLD); /* ending */
}

/* In a job that tolerates failures, the others finish without the rank whose number is one below ROUNDS. */
static void death(void) {
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  if (rank == rounds - 1) work(5 * LATE), raise(SIGKILL);
  MPI_Barrier(WORLD);
  rounds = 0;
}

static void deadlock(void) {
  MPI_Recv(large, 8, MPI_CHAR, (rank + 1) % size, 0, WORLD, NO_STATUS); /* deadlock */
}

int main(int argc, char **argv) {
  static const struct { const char *name; void (*round)(void); } scenes[] = {
      {"balanced", balanced}, {"imbalance", imbalance}, {"late-sender", late_sender}, {"late-receiver", late_receiver},
      {"chain", chain}, {"requests", requests}, {"nonblocking", nonblocking}, {"polling", polling}, {"threads", threads},
      {"tiny", tiny}, {"unexpected", unexpected}, {"shared-core", shared_core}, {"crowded-threads", crowded_threads},
      {"bulk", bulk}, {"death", death}, {"deadlock", deadlock}};
  void (*round)(void) = NULL;
  int level;
  for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
    if (!strcmp(argv[1], scenes[i].name)) round = scenes[i].round;
  if (argc > 2) rounds = atoi(argv[2]);
  MPI_Init_thread(NULL, NULL, round == threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  if (!round) ending(argv[1]);
  for (int i = 0; round && i < rounds; i++) round();
  return MPI_Finalize();
}
