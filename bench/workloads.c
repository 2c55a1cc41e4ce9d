/* `workloads single|multiple NAME AMOUNT...` prints "cost AMOUNT NANOSECONDS" for each amount: a number of bytes, of
 * threads or of posted receives. Plain MPI-3, so one source serves every library. A wrong result aborts the job. */
#include <unistd.h>

#include "harness.h"

enum { WINDOW = 64, STRIDE = 4 };

static long amount, last_word;
static MPI_Comm comms[MOST_THREADS];
static MPI_Datatype strided;
static MPI_Request *posted;
static MPI_Win win;
static long counter;

/* Point to point. */

static long bounce(long rounds, int tag, long *tx, long *rx, int count, MPI_Datatype type, long last) {
  for (long i = 0; i < rounds; i++) {
    tx[0] = tx[last] = i;
    if (rank == 0) MPI_Send(tx, count, type, peer, tag, WORLD);
    MPI_Recv(rx, count, type, peer, tag, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(tx, count, type, peer, tag, WORLD);
    CHECK(rx[0] == i && rx[last] == i);
  }
  return 2 * rounds;
}

static long stream(long rounds, MPI_Comm comm, int tag) {
  long words[WINDOW];
  MPI_Request requests[WINDOW];
  for (long i = 0; i < rounds; i++) {
    for (int w = 0; w < WINDOW; w++) {
      words[w] = rank == 0 ? i + w : -1;
      if (rank == 0) MPI_Isend(&words[w], 1, MPI_LONG, peer, tag, comm, &requests[w]);
      else MPI_Irecv(&words[w], 1, MPI_LONG, peer, tag, comm, &requests[w]);
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    for (int w = 0; w < WINDOW; w++) CHECK(words[w] == i + w);
    if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, peer, tag, comm, MPI_STATUS_IGNORE);
    else MPI_Send(NULL, 0, MPI_BYTE, peer, tag, comm);
  }
  return rounds * WINDOW;
}

static long latency(long rounds) { return bounce(rounds, 1, out, in, amount, MPI_BYTE, last_word); }
/* As programs do, each side writes all that it sends and reads all that it receives. */
static long latency_fresh(long rounds) {
  for (long i = 0; i < 2 * rounds; i++) {
    long sum = 0;
    if (i % 2 == rank) {
      memset(out, (char)i, amount);
      MPI_Send(out, amount, MPI_BYTE, peer, 1, WORLD);
      continue;
    }
    MPI_Recv(in, amount, MPI_BYTE, peer, 1, WORLD, MPI_STATUS_IGNORE);
    for (long w = 0; w <= last_word; w += 8) sum += (char)in[w];
    CHECK(sum == (char)i * (last_word / 8 + 1));
  }
  return 2 * rounds;
}

static long vector(long rounds) { return bounce(rounds, 1, out, in, 1, strided, STRIDE * last_word); }
static long rate(long rounds) { return stream(rounds, WORLD, 1); }

/* As many messages at a time as the buffers hold, up to a window. */
static long bandwidth(long rounds) {
  long words = last_word + 1, window = BUFFER_BYTES / amount < WINDOW ? BUFFER_BYTES / amount : WINDOW;
  MPI_Request requests[WINDOW];
  for (long i = 0; i < rounds; i++) {
    for (long w = 0; w < window; w++) {
      out[w * words + last_word] = i + w;
      if (rank == 0) MPI_Isend(out + w * words, amount, MPI_BYTE, peer, 1, WORLD, &requests[w]);
      else MPI_Irecv(in + w * words, amount, MPI_BYTE, peer, 1, WORLD, &requests[w]);
    }
    MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
    for (long w = 0; rank == 1 && w < window; w++) CHECK(in[w * words + last_word] == i + w);
    MPI_Barrier(WORLD);
  }
  return rounds * window;
}

/* Messages arrive in the reverse order of their receives. */
static long deep_match(long rounds) {
  for (long i = 0; i < rounds; i++) {
    for (int t = 0; rank == 1 && t < amount; t++) MPI_Irecv(&in[t], 1, MPI_LONG, 0, t, WORLD, &posted[t]);
    MPI_Barrier(WORLD);
    for (long t = amount - 1; rank == 0 && t >= 0; t--) MPI_Send(&(long){t + i}, 1, MPI_LONG, 1, t, WORLD);
    if (rank == 1) MPI_Waitall(amount, posted, MPI_STATUSES_IGNORE);
    for (int t = 0; rank == 1 && t < amount; t++) CHECK(in[t] == t + i);
  }
  return rounds * amount;
}

/* Threads. */

static long stream_by_tag(long rounds, int t) { return stream(rounds, WORLD, t); }
static long stream_by_comm(long rounds, int t) { return stream(rounds, comms[t], 0); }
static long bounce_by_tag(long rounds, int t) { return bounce(rounds, t, &(long){0}, &(long){0}, 1, MPI_LONG, 0); }

/* No thread waits for another, so any loss of rate is contention inside the library. */
static long stream_to_self(long rounds, int t) {
  long tx[WINDOW], rx[WINDOW];
  MPI_Request requests[2 * WINDOW];
  for (long i = 0; i < rounds; i++) {
    for (int w = 0; w < WINDOW; w++) {
      tx[w] = i + w;
      MPI_Irecv(&rx[w], 1, MPI_LONG, rank, 0, comms[t], &requests[2 * w]);
      MPI_Isend(&tx[w], 1, MPI_LONG, rank, 0, comms[t], &requests[2 * w + 1]);
    }
    MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
    for (int w = 0; w < WINDOW; w++) CHECK(rx[w] == i + w);
  }
  return rounds * WINDOW;
}

static long threads_tags(long rounds) { return on_threads(amount, stream_by_tag, rounds); }
static long threads_comms(long rounds) { return on_threads(amount, stream_by_comm, rounds); }
static long threads_latency(long rounds) { return on_threads(amount, bounce_by_tag, rounds); }
static long threads_self(long rounds) { return on_threads(amount, stream_to_self, rounds); }

/* One-sided. */

static long put(long rounds) {
  long back;
  if (rank != 0) return rounds;
  for (long i = 0; i < rounds; i++) {
    counter++;
    MPI_Put(&counter, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
    MPI_Win_flush(1, win);
  }
  MPI_Get(&back, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
  MPI_Win_flush(1, win);
  CHECK(back == counter);
  return rounds;
}

static long fetch_add(long rounds) {
  for (long i = 0, one = 1, old; rank == 0 && i < rounds; i++) {
    MPI_Fetch_and_op(&one, &old, MPI_LONG, 1, 0, MPI_SUM, win);
    MPI_Win_flush(1, win);
    CHECK(old == counter++);
  }
  return rounds;
}

/* Collectives. */

static long barrier(long rounds) {
  for (long i = 0; i < rounds; i++) MPI_Barrier(WORLD);
  return rounds;
}

static long allreduce(long rounds) {
  double *tx = (double *)out, *rx = (double *)in;
  for (long i = 0; i < rounds; i++) {
    tx[0] = tx[last_word] = i + rank;
    MPI_Allreduce(tx, rx, last_word + 1, MPI_DOUBLE, MPI_SUM, WORLD);
    CHECK(rx[0] == i * size + size * (size - 1) / 2 && rx[last_word] == rx[0]);
  }
  return rounds;
}

static long bcast(long rounds) {
  for (long i = 0; i < rounds; i++) {
    long *buffer = i % size == rank ? out : in;
    out[0] = out[last_word] = i;
    MPI_Bcast(buffer, amount, MPI_BYTE, i % size, WORLD);
    CHECK(buffer[0] == i && buffer[last_word] == i);
  }
  return rounds;
}

static long alltoall(long rounds) {
  for (long i = 0, words = last_word + 1; i < rounds; i++) {
    for (int r = 0; r < size; r++) out[r * words] = i + rank;
    MPI_Alltoall(out, amount, MPI_BYTE, in, amount, MPI_BYTE, WORLD);
    for (int r = 0; r < size; r++) CHECK(in[r * words] == i + r);
  }
  return rounds;
}

static long comm_dup(long rounds) {
  for (long i = 0; i < rounds; i++) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_free(&copy);
  }
  return rounds;
}

/* Ways to run a workload: each sets up what it needs, and returns its cost. */

static double on_bytes(Work *work) {
  CHECK(amount % sizeof(long) == 0 && amount * (work == alltoall ? size : 1) <= BUFFER_BYTES);
  return measure(work);
}

static double on_vector(Work *work) {
  CHECK(amount % sizeof(long) == 0 && amount * STRIDE <= BUFFER_BYTES);
  MPI_Type_vector(last_word + 1, 1, STRIDE, MPI_LONG, &strided);
  MPI_Type_commit(&strided);
  double cost = measure(work);
  MPI_Type_free(&strided);
  return cost;
}

static double on_requests(Work *work) {
  CHECK(amount * sizeof(long) <= BUFFER_BYTES && (posted = calloc(amount, sizeof *posted)));
  double cost = measure(work);
  free(posted);
  return cost;
}

static double on_lanes(Work *work) {
  CHECK(amount <= MOST_THREADS);
  for (int t = 0; t < amount; t++) MPI_Comm_dup(WORLD, &comms[t]);
  double cost = measure(work);
  for (int t = 0; t < amount; t++) MPI_Comm_free(&comms[t]);
  return cost;
}

static double on_window(Work *work, long *exposed) {
  *exposed = counter = 0;
  MPI_Win_lock_all(0, win);
  double cost = measure(work);
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
  return cost;
}

static double on_allocated(Work *work) {
  long *exposed;
  MPI_Win_allocate(4096, sizeof(long), MPI_INFO_NULL, WORLD, &exposed, &win);
  return on_window(work, exposed);
}

static double on_created(Work *work) {
  MPI_Win_create(in, 4096, sizeof(long), MPI_INFO_NULL, WORLD, &win);
  return on_window(work, in);
}

static long locked_add(long rounds) {
  for (long i = 0; rank == 0 && i < rounds; i++) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    fetch_add(1);
    MPI_Win_unlock(1, win);
  }
  return rounds;
}

/* The time of one round, early in `amount` milliseconds for which its target computes outside MPI. */
static double on_busy_target(Work *work) {
  *in = counter = 0;
  MPI_Win_create(in, 4096, sizeof(long), MPI_INFO_NULL, WORLD, &win);
  work(1);
  MPI_Barrier(WORLD);
  double end = seconds(CLOCK_MONOTONIC) + amount * 1e-3 / (rank == 0 ? 20 : 1);
  while (seconds(CLOCK_MONOTONIC) < end) {}
  work(1);
  double cost = (seconds(CLOCK_MONOTONIC) - end) * 1e9;
  MPI_Win_free(&win);
  return cost;
}

static MPI_File file;

static long file_write(long rounds) {
  for (long i = 0; i < rounds; i++) MPI_File_write_at_all(file, 0, out, BUFFER_BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
  return rounds;
}

static long file_read(long rounds) {
  for (long i = 0; i < rounds; i++) MPI_File_read_at_all(file, 0, in, BUFFER_BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
  return rounds;
}

/* The ranks take turns in a temporary file, with blocks of `amount` bytes. */
static double on_file(Work *work) {
  char path[4096];
  MPI_Datatype block, turn;
  snprintf(path, sizeof path, "%s/strided-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
  if (rank == 0) CHECK(close(mkstemp(path)) == 0);
  MPI_Bcast(path, sizeof path, MPI_CHAR, 0, WORLD);
  CHECK(MPI_File_open(WORLD, path, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file) == MPI_SUCCESS);
  MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
  MPI_Type_vector(BUFFER_BYTES / amount, amount, amount * size, MPI_BYTE, &block);
  MPI_Type_create_resized(block, 0, (MPI_Aint)BUFFER_BYTES * size, &turn);
  MPI_Type_commit(&turn);
  MPI_File_set_view(file, rank * amount, MPI_BYTE, turn, "native", MPI_INFO_NULL);
  for (size_t i = 0; i < BUFFER_BYTES / sizeof *out; i++) out[i] = i * size + rank;
  file_write(1);
  double cost = measure(work);
  file_read(1);
  CHECK(memcmp(in, out, BUFFER_BYTES) == 0);
  MPI_File_close(&file);
  MPI_Type_free(&turn);
  MPI_Type_free(&block);
  return cost;
}

/* The CPU time of one round in which rank 0 waits for `amount` milliseconds. */
static double idle(Work *work) {
  MPI_Barrier(WORLD);
  double start = seconds(CLOCK_PROCESS_CPUTIME_ID);
  if (rank == 1) nanosleep(&(struct timespec){amount / 1000, amount % 1000 * 1000000}, NULL);
  work(1);
  return (seconds(CLOCK_PROCESS_CPUTIME_ID) - start) * 1e9;
}

static const struct workload {
  const char *name;
  double (*run)(Work *);
  Work *work;
} workloads[] = {
    {"latency", on_bytes, latency},
    {"latency_fresh", on_bytes, latency_fresh},
    {"vector", on_vector, vector},
    {"rate", measure, rate},
    {"bandwidth", on_bytes, bandwidth},
    {"deep_match", on_requests, deep_match},
    {"threads_tags", on_lanes, threads_tags},
    {"threads_comms", on_lanes, threads_comms},
    {"threads_latency", on_lanes, threads_latency},
    {"threads_self", on_lanes, threads_self},
    {"put_allocated", on_allocated, put},
    {"put_created", on_created, put},
    {"fetch_add_allocated", on_allocated, fetch_add},
    {"fetch_add_created", on_created, fetch_add},
    {"busy_target", on_busy_target, locked_add},
    {"barrier", measure, barrier},
    {"allreduce", on_bytes, allreduce},
    {"bcast", on_bytes, bcast},
    {"alltoall", on_bytes, alltoall},
    {"comm_dup", measure, comm_dup},
    {"file_write", on_file, file_write},
    {"file_read", on_file, file_read},
    {"idle_cpu", idle, rate},
    {"startup", NULL, NULL}, /* From before MPI_Init to after MPI_Finalize. */
};

static long *touched_buffer(void) {
  long *buffer = aligned_alloc(4096, BUFFER_BYTES);
  CHECK(buffer);
  return memset(buffer, 0, BUFFER_BYTES);
}

int main(int argc, char **argv) {
  const struct workload *chosen = NULL;
  for (size_t w = 0; argc > 3 && w < sizeof workloads / sizeof *workloads; w++)
    if (strcmp(workloads[w].name, argv[2]) == 0) chosen = &workloads[w];
  if (!chosen) {
    fprintf(stderr, "usage: workloads single|multiple NAME AMOUNT...\n");
    return EXIT_FAILURE;
  }

  int wanted = strcmp(argv[1], "multiple") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, provided;
  double start = seconds(CLOCK_MONOTONIC);
  MPI_Init_thread(NULL, NULL, wanted, &provided);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  CHECK(provided >= wanted);
  peer = rank ^ 1;
  if (chosen->run) out = touched_buffer(), in = touched_buffer();
  for (int next = 3; chosen->run && next < argc; next++) {
    amount = atol(argv[next]);
    CHECK(amount > 0);
    last_word = amount / (long)sizeof(long) - 1;
    double cost = chosen->run(chosen->work);
    if (rank == 0) printf("cost %ld %.1f\n", amount, cost), fflush(stdout);
  }
  MPI_Barrier(WORLD);
  MPI_Finalize();
  if (!chosen->run && rank == 0) printf("cost %s %.1f\n", argv[3], (seconds(CLOCK_MONOTONIC) - start) * 1e9);
  return EXIT_SUCCESS;
}
