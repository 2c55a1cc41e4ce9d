/* `overlap BYTES [PREFIX...]` measures how much of a nonblocking operation happens while rank 0, its owner, sleeps
 * outside MPI. It prints "overlap NAME MILLISECONDS ONCE TWICE": the time that the operation takes alone, and the
 * percentage that a sleep of once and of twice that time hides. The other ranks wait in MPI. Plain MPI-3. */
#include "job.h"

enum { OWNER = 0, OTHER = 1, BLOCK = 8, TRIALS = 9 };
/* The owner starts this many seconds ahead, so that it is always the first, and has left MPI when the others come. */
static const double HEAD_START = 20e-6;

static int words;
static double *out, *in;
/* Every second block of a buffer. */
static MPI_Datatype strided;

/* What a rank must find in its receive buffer: `count` words of `value`, in blocks that are `stride` words apart. */
struct result {
  long count, stride;
  double value;
};

/* Starts an operation on send buffers that are full of `value`. Only the owner's buffer is ever strided. */
typedef struct result Start(double value, MPI_Request *request);

static struct result message(int sender, int scattered, double value, MPI_Request *request) {
  int gaps = scattered && rank == OWNER, count = gaps ? 1 : words;
  MPI_Datatype type = gaps ? strided : MPI_DOUBLE;
  if (rank == sender) MPI_Isend(out, count, type, !sender, 0, WORLD, request);
  if (rank == !sender) MPI_Irecv(in, count, type, sender, 0, WORLD, request);
  return (struct result){rank == !sender ? words : 0, gaps ? 2 * BLOCK : BLOCK, value};
}

static struct result irecv(double value, MPI_Request *request) { return message(OTHER, 0, value, request); }
static struct result irecv_strided(double value, MPI_Request *request) { return message(OTHER, 1, value, request); }
static struct result isend(double value, MPI_Request *request) { return message(OWNER, 0, value, request); }
static struct result isend_strided(double value, MPI_Request *request) { return message(OWNER, 1, value, request); }

static struct result iallreduce(double value, MPI_Request *request) {
  MPI_Iallreduce(out, in, words, MPI_DOUBLE, MPI_SUM, WORLD, request);
  return (struct result){words, BLOCK, value * size};
}

static struct result broadcast(int root, double value, MPI_Request *request) {
  MPI_Ibcast(rank == root ? out : in, words, MPI_DOUBLE, root, WORLD, request);
  return (struct result){rank == root ? 0 : words, BLOCK, value};
}

static struct result ibcast(double value, MPI_Request *request) { return broadcast(OTHER, value, request); }
static struct result ibcast_root(double value, MPI_Request *request) { return broadcast(OWNER, value, request); }

static struct result ialltoall(double value, MPI_Request *request) {
  MPI_Ialltoall(out, words / size, MPI_DOUBLE, in, words / size, MPI_DOUBLE, WORLD, request);
  return (struct result){words / size * size, BLOCK, value};
}

#define OPERATION(name) {#name, name}
static const struct operation {
  const char *name;
  Start *start;
} operations[] = {
  OPERATION(irecv), OPERATION(irecv_strided), OPERATION(isend), OPERATION(isend_strided), OPERATION(iallreduce),
  OPERATION(ibcast), OPERATION(ibcast_root), OPERATION(ialltoall), {NULL, NULL},
};

/* In seconds: from the start until the last rank had finished, and how long the owner really slept. */
struct times {
  double total, slept;
};

static struct times run(Start *start, double pause) {
  static double value;
  value++;
  for (long w = 0; w < 2L * words; w++) out[w] = value;
  /* A rank may fall asleep in the first barrier. They leave the second together. */
  MPI_Barrier(WORLD), MPI_Barrier(WORLD);

  MPI_Request request = MPI_REQUEST_NULL;
  double began = seconds(CLOCK_MONOTONIC), slept = 0;
  while (rank != OWNER && seconds(CLOCK_MONOTONIC) < began + HEAD_START) {}
  struct result result = start(value, &request);
  if (rank == OWNER && pause > 0) {
    slept = -seconds(CLOCK_MONOTONIC);
    nanosleep(&(struct timespec){(time_t)pause, (pause - (time_t)pause) * 1e9}, NULL);
    slept += seconds(CLOCK_MONOTONIC);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  double total = slowest_since(began);

  for (long block = 0; block < result.count / BLOCK; block++) CHECK(in[block * result.stride] == result.value);
  return (struct times){total, slept};
}

/* The percentage of an operation that a sleep hides. Only the owner's answer counts. */
static double hidden(Start *start, double alone, double pause) {
  struct times times = run(start, pause);
  double share = (alone + times.slept - times.total) / (alone < times.slept ? alone : times.slept);
  return share < 0 ? 0 : share > 1 ? 100 : 100 * share;
}

/* Each trial times the operation alone anew, so that a drift of the machine cancels out. The first warms up. */
static void measure(const struct operation *op) {
  double alone[1 + TRIALS], once[1 + TRIALS], twice[1 + TRIALS];
  for (int t = 0; t <= TRIALS; t++) {
    alone[t] = run(op->start, 0).total;
    once[t] = hidden(op->start, alone[t], alone[t]);
    twice[t] = hidden(op->start, alone[t], 2 * alone[t]);
  }
  if (rank != OWNER) return;
  printf("overlap %s %.3f %.1f %.1f\n", op->name, 1e3 * median(alone + 1, TRIALS), median(once + 1, TRIALS),
         median(twice + 1, TRIALS));
  fflush(stdout);
}

int main(int argc, char **argv) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  words = argc > 1 ? atol(argv[1]) / sizeof(double) : 0;
  CHECK(size > 1 && words > 0 && words % BLOCK == 0);
  CHECK((out = calloc(2L * words, sizeof *out)) && (in = calloc(2L * words, sizeof *in)));
  MPI_Type_vector(words / BLOCK, BLOCK, 2 * BLOCK, MPI_DOUBLE, &strided);
  MPI_Type_commit(&strided);
  for (const struct operation *op = operations; op->name; op++)
    if (starts_with_any(op->name, argv + 2)) measure(op);
  MPI_Type_free(&strided);
  return MPI_Finalize();
}
