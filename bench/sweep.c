/* `sweep bound|unbound [PREFIX...]` times common operations at many sizes, with buffers that are written before each
 * call and read after it, as programs do. It prints "point NAME BYTES NANOSECONDS BEFORE AFTER". The last two are the
 * nanoseconds for a cache line to cross between the cores of two bound ranks, and otherwise 0. Plain MPI-3. */
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "job.h"

enum { LARGEST = 8 << 20, BUFFER_BYTES = 2 * LARGEST, MOST_RANKS = 64, WINDOW = 16, LINES = 64, SAMPLES = 3 };
#define D MPI_DOUBLE

static int next, previous, words, counts[MOST_RANKS], offsets[MOST_RANKS];
static double *out, *in, *exposed;
static MPI_Comm ring;
static MPI_Datatype column;
static MPI_Request persistent[4];
static MPI_Win win;
/* Cache lines that two bound ranks share, a set for each to write. */
static struct { _Alignas(128) atomic_long word; } (*lines)[LINES];

static void produce(long count, double value) {
  for (long w = 0; w < count; w++) out[w] = value;
}

/* Reads a word of each cache line, and the last. */
static void consume(const double *block, long count, double value) {
  int wrong = block[count - 1] != value;
  for (long w = 0; w < count; w += 8) wrong |= block[w] != value;
  CHECK(!wrong);
}

static void consume_blocks(long i) {
  for (int r = 0; r < size; r++) consume(in + (long)r * words, words, i + r);
}

/* The sum of `i + rank` over the first `ranks` ranks. */
static double total(long i, int ranks) { return (double)i * ranks + ranks * (ranks - 1) / 2; }

/* Each operation is one round, numbered `i`. Ranks pair up where it needs two, and an odd one sits out. */

static int unpaired(void) { return (rank ^ 1) == size; }

static void bounce(long i, int fresh, int probing) {
  if (unpaired()) return;
  for (int sender = 0; sender < 2; sender++) {
    if (rank % 2 == sender) {
      if (fresh) produce(words, i);
      out[words - 1] = i;
      MPI_Send(out, words, D, rank ^ 1, 0, WORLD);
      continue;
    }
    MPI_Status status = {.MPI_SOURCE = rank ^ 1};
    if (probing) MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    MPI_Recv(in, words, D, status.MPI_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    consume(fresh ? in : in + words - 1, fresh ? words : 1, i);
  }
}

static void pingpong_stale(long i) { bounce(i, 0, 0); }
static void pingpong(long i) { bounce(i, 1, 0); }
static void probe(long i) { bounce(i, 1, 1); }

static void sendrecv(long i) {
  produce(words, i + rank);
  MPI_Sendrecv(out, words, D, next, 0, in, words, D, previous, 0, WORLD, MPI_STATUS_IGNORE);
  consume(in, words, i + previous);
}

static void halo(long i) {
  MPI_Request requests[4];
  MPI_Irecv(in, words, D, previous, 0, WORLD, &requests[0]);
  MPI_Irecv(in + words, words, D, next, 1, WORLD, &requests[1]);
  produce(2L * words, i + rank);
  MPI_Isend(out, words, D, next, 0, WORLD, &requests[2]);
  MPI_Isend(out + words, words, D, previous, 1, WORLD, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  consume(in, words, i + previous), consume(in + words, words, i + next);
}

static void halo_persistent(long i) {
  produce(2L * words, i + rank);
  MPI_Startall(4, persistent);
  MPI_Waitall(4, persistent, MPI_STATUSES_IGNORE);
  consume(in, words, i + previous), consume(in + words, words, i + next);
}

static void halo_strided(long i) {
  produce(2L * words, i + rank);
  MPI_Sendrecv(out, 1, column, next, 0, in, words, D, previous, 0, WORLD, MPI_STATUS_IGNORE);
  consume(in, words, i + previous);
}

static void halo_neighbour(long i) {
  produce(2L * words, i + rank);
  MPI_Neighbor_alltoall(out, words, D, in, words, D, ring);
  consume(in, words, i + previous), consume(in + words, words, i + next);
}

static void stream(long i) {
  if (unpaired()) return;
  MPI_Request requests[WINDOW];
  int many = words * 8L * WINDOW <= BUFFER_BYTES ? WINDOW : 2;
  if (rank % 2 == 0) produce((long)many * words, i);
  for (long m = 0; m < many; m++) {
    if (rank % 2 == 0) MPI_Isend(out + m * words, words, D, rank ^ 1, 0, WORLD, &requests[m]);
    else MPI_Irecv(in + m * words, words, D, rank ^ 1, 0, WORLD, &requests[m]);
  }
  MPI_Waitall(many, requests, MPI_STATUSES_IGNORE);
  if (rank % 2 == 0) MPI_Recv(NULL, 0, D, rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
  else consume(in, (long)many * words, i), MPI_Send(NULL, 0, D, rank ^ 1, 0, WORLD);
}

static void bcast(long i) {
  int root = i % size;
  if (rank == root) produce(words, i);
  MPI_Bcast(rank == root ? out : in, words, D, root, WORLD);
  if (rank != root) consume(in, words, i);
}

static void reduce(long i) {
  produce(words, i + rank);
  MPI_Reduce(out, in, words, D, MPI_SUM, i % size, WORLD);
  if (rank == i % size) consume(in, words, total(i, size));
}

static void allreduce(long i) {
  produce(words, i + rank);
  MPI_Allreduce(out, in, words, D, MPI_SUM, WORLD);
  consume(in, words, total(i, size));
}

static void iallreduce(long i) {
  MPI_Request request;
  produce(words, i + rank);
  MPI_Iallreduce(MPI_IN_PLACE, out, words, D, MPI_SUM, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  consume(out, words, total(i, size));
}

static void reduce_scatter(long i) {
  produce((long)size * words, i + rank);
  MPI_Reduce_scatter_block(out, in, words, D, MPI_SUM, WORLD);
  consume(in, words, total(i, size));
}

static void scan(long i) {
  produce(words, i + rank);
  MPI_Scan(out, in, words, D, MPI_SUM, WORLD);
  consume(in, words, total(i, rank + 1));
}

static void gatherv(long i) {
  produce(words, i + rank);
  MPI_Gatherv(out, words, D, in, counts, offsets, D, i % size, WORLD);
  if (rank == i % size) consume_blocks(i);
}

static void scatter(long i) {
  if (rank == i % size) produce((long)size * words, i);
  MPI_Scatter(out, words, D, in, words, D, i % size, WORLD);
  consume(in, words, i);
}

static void allgather(long i) {
  produce(words, i + rank);
  MPI_Allgather(out, words, D, in, words, D, WORLD);
  consume_blocks(i);
}

static void alltoall(long i) {
  produce((long)size * words, i + rank);
  MPI_Alltoall(out, words, D, in, words, D, WORLD);
  consume_blocks(i);
}

static void alltoallv(long i) {
  produce((long)size * words, i + rank);
  MPI_Alltoallv(out, counts, offsets, D, in, counts, offsets, D, WORLD);
  consume_blocks(i);
}

/* The window is made by MPI_Win_create over memory from MPI_Alloc_mem. */

static void rma_fence(long i) {
  produce(words, i + rank);
  MPI_Win_fence(0, win);
  MPI_Put(out, words, D, next, 0, words, D, win);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  consume(exposed, words, i + previous);
}

static void rma_update(long i) {
  produce(words, i);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
  MPI_Accumulate(out, words, D, next, 0, words, D, MPI_REPLACE, win);
  MPI_Win_flush(next, win);
  MPI_Get(in, words, D, next, 0, words, D, win);
  MPI_Win_unlock(next, win);
  consume(in, words, i);
}

#define OPERATION(name) {#name, name}
static const struct operation {
  const char *name;
  void (*round)(long);
} operations[] = {
  OPERATION(pingpong_stale), OPERATION(pingpong), OPERATION(probe), OPERATION(sendrecv), OPERATION(halo),
  OPERATION(halo_persistent), OPERATION(halo_strided), OPERATION(halo_neighbour), OPERATION(stream), OPERATION(bcast),
  OPERATION(reduce), OPERATION(allreduce), OPERATION(iallreduce), OPERATION(reduce_scatter), OPERATION(scan),
  OPERATION(gatherv), OPERATION(scatter), OPERATION(allgather), OPERATION(alltoall), OPERATION(alltoallv),
  OPERATION(rma_fence), OPERATION(rma_update), {NULL, NULL},
};

/* Nanoseconds for a word to cross between two ranks, with no MPI: the best of three short tries. */
static double crossing(void) {
  static long stamp;
  if (!lines) return 0;
  double best = 1e9;
  for (int try = 0; try < 3; try++) {
    double start = seconds(CLOCK_MONOTONIC);
    for (int line = 0; line < LINES; line++) {
      stamp++;
      for (int sender = 0; sender < 2; sender++) {
        if (sender == rank) atomic_store_explicit(&lines[sender][line].word, stamp, memory_order_release);
        else while (atomic_load_explicit(&lines[sender][line].word, memory_order_acquire) != stamp) {}
      }
    }
    double took = (seconds(CLOCK_MONOTONIC) - start) * 1e9 / (2 * LINES);
    if (took < best) best = took;
  }
  return best;
}

/* The slowest rank's nanoseconds for `rounds` rounds. */
static double batch(const struct operation *op, long rounds) {
  MPI_Barrier(ring);
  double start = seconds(CLOCK_MONOTONIC);
  for (long i = 0; i < rounds; i++) op->round(i);
  return slowest_since(start) * 1e9;
}

static void measure(const struct operation *op, long bytes) {
  words = bytes / 8;
  for (int r = 0; r < size; r++) counts[r] = words, offsets[r] = r * words;
  MPI_Type_vector(words, 1, 2, D, &column), MPI_Type_commit(&column);
  MPI_Recv_init(in, words, D, previous, 0, WORLD, &persistent[0]);
  MPI_Recv_init(in + words, words, D, next, 1, WORLD, &persistent[1]);
  MPI_Send_init(out, words, D, next, 0, WORLD, &persistent[2]);
  MPI_Send_init(out + words, words, D, previous, 1, WORLD, &persistent[3]);
  /* A batch must last this many nanoseconds twice running, so that one interruption does not count. */
  long rounds = size, enough = size == 2 ? 2e6 : 8e6;
  while (batch(op, rounds) < enough || batch(op, rounds) < enough) rounds *= 2;
  for (int kept = 0; kept < SAMPLES; kept++) {
    double before = crossing(), took = batch(op, rounds), after = crossing();
    if (rank == 0) printf("point %s %ld %.1f %.0f %.0f\n", op->name, bytes, took / rounds, before, after);
  }
  fflush(stdout);
  for (int p = 0; p < 4; p++) MPI_Request_free(&persistent[p]);
  MPI_Type_free(&column);
}

static void share_lines(void) {
  char path[] = "/dev/shm/sweep-XXXXXX";
  int file = rank == 0 ? mkstemp(path) : -1;
  CHECK(rank != 0 || ftruncate(file, 2 * sizeof *lines) == 0);
  MPI_Bcast(path, sizeof path, MPI_CHAR, 0, WORLD);
  if (rank != 0) file = open(path, O_RDWR);
  lines = mmap(NULL, 2 * sizeof *lines, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  CHECK(lines != MAP_FAILED);
  MPI_Barrier(WORLD);
  if (rank == 0) unlink(path);
}

int main(int argc, char **argv) {
  static const long sizes[] = {8, 96, 1000, 6000, 24000, 64 << 10, 300000, 1 << 20, LARGEST};
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  CHECK(argc > 1 && size > 1 && size <= MOST_RANKS);
  next = (rank + 1) % size, previous = (rank + size - 1) % size;
  MPI_Cart_create(WORLD, 1, &size, &(int){1}, 0, &ring);
  if (size == 2 && strcmp(argv[1], "bound") == 0) share_lines();
  CHECK((out = malloc(BUFFER_BYTES)) && (in = malloc(BUFFER_BYTES)));
  memset(out, 1, BUFFER_BYTES), memset(in, 1, BUFFER_BYTES);
  MPI_Alloc_mem(LARGEST, MPI_INFO_NULL, &exposed);
  MPI_Win_create(exposed, LARGEST, 8, MPI_INFO_NULL, WORLD, &win);
  for (const struct operation *op = operations; op->name; op++) {
    if (!starts_with_any(op->name, argv + 2)) continue;
    for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++)
      if (sizes[s] * size <= BUFFER_BYTES) measure(op, sizes[s]);
  }
  MPI_Win_free(&win);
  MPI_Free_mem(exposed);
  MPI_Comm_free(&ring);
  return MPI_Finalize();
}
