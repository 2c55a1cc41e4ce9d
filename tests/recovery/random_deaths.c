/* random_deaths SEED [--no-windows]: timers kill some ranks at random moments, in the middle of whatever they do.
 *
 * The work comes in batches. One counts if all agree that it succeeded, and is otherwise repeated by the survivors.
 * A call that succeeds must have the right result. All ranks must read one clock, so they run on one machine. */
#include <math.h>
#include <stdint.h>
#include <time.h>

#include "recovery/recovery.h"

enum { MOST_RANKS = 16, MOST_WORDS = 1 << 18, TASKS = 100, OPERATIONS = 8, LAST_BATCHES = 3 };
/* The seconds within which all victims die. */
static const double PERIOD = 0.04;

static uint64_t out[MOST_WORDS], in[MOST_WORDS], generator;
static MPI_Comm comm;
static int me, members, with_windows;
/* For each rank of the world: when it dies, or 0. And whether this rank has learnt of that. */
static double deaths[MOST_RANKS], longest;
static int known;

static uint64_t mix(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

/* All ranks draw the same numbers. */
static int draw(int limit) { return mix(generator += 0x9e3779b97f4a7c15) % limit; }

static int draw_length(int most) { return 1 + draw(1 << draw(19)) % most; }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void note_deaths(int dead) {
  for (int victim = 0; victim < size; victim++) {
    if (!((dead & ~known) >> victim & 1)) continue;
    if (!deaths[victim] || now() < deaths[victim]) FAIL("rank %d is taken for dead, but was not killed", victim);
    longest = fmax(longest, now() - deaths[victim]);
  }
  known |= dead;
}

/* Whether a call succeeded. If not, the others must not wait for this rank. */
static int passed(int code) {
  int class = error_class(code);
  if (class == MPI_SUCCESS) return 1;
  if (class != FAILED && class != REVOKED) FAIL("a call gave class %d", class);
  note_deaths(group_from(MPIX_Comm_get_failed, comm));
  MPIX_Comm_revoke(comm);
  return 0;
}

/* Each rank clears its own bit, so a result that leaves out a survivor shows. */
static int all_passed(int ok) {
  int flag = ~(2 << me | !ok), code;
  MPI_Request request;
  if (draw(2)) code = MPIX_Comm_agree(comm, &flag);
  else code = MPIX_Comm_iagree(comm, &flag, &request) ?: MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(~flag & 2 << me && (ok || ~flag & 1));
  if (code == MPI_SUCCESS) CHECK_EQ(~flag >> 1, (1 << members) - 1);
  return passed(code) && flag & 1;
}

static void fill(uint64_t *words, int count, uint64_t first) {
  for (int i = 0; i < count; i++) words[i] = first + i;
}

static int holds(const uint64_t *words, int count, uint64_t first, uint64_t step) {
  for (int i = 0; i < count; i++)
    if (words[i] != first + i * step) return 0;
  return 1;
}

/* One round of messages, or one collective. A rank's words count up from `base + me`. */
static int communicate(int tag) {
  int kind = draw(8), other = draw(members), from = (me + members - other) % members, ok;
  int n = draw_length(kind >= 6 ? MOST_WORDS / members : MOST_WORDS);
  uint64_t base = mix(generator);
  MPI_Request request;
  fill(out, kind == 7 ? n * members : n, base + me);
  switch (kind) {
    case 0:
    case 1:
      if (!passed((kind ? MPI_Issend : MPI_Isend)(out, n, MPI_UINT64_T, (me + other) % members, tag, comm, &request))) return 0;
      ok = passed(MPI_Recv(in, n, MPI_UINT64_T, tag % 2 ? MPI_ANY_SOURCE : from, tag, comm, MPI_STATUS_IGNORE));
      CHECK(!ok || holds(in, n, base + from, 1));
      return passed(MPI_Wait(&request, MPI_STATUS_IGNORE)) && ok;
    case 2: return passed(MPI_Barrier(comm));
    case 3:
      ok = passed(MPI_Bcast(out, n, MPI_UINT64_T, other, comm));
      CHECK(!ok || holds(out, n, base + other, 1));
      return ok;
    case 4:
    case 5:
      if (kind == 4) ok = passed(MPI_Allreduce(out, in, n, MPI_UINT64_T, MPI_SUM, comm));
      else ok = passed(MPI_Iallreduce(out, in, n, MPI_UINT64_T, MPI_SUM, comm, &request)
                       ?: MPI_Wait(&request, MPI_STATUS_IGNORE));
      CHECK(!ok || holds(in, n, members * base + members * (members - 1) / 2, members));
      return ok;
    default:
      ok = passed((kind == 6 ? MPI_Allgather : MPI_Alltoall)(out, n, MPI_UINT64_T, in, n, MPI_UINT64_T, comm));
      for (int r = 0; ok && r < members; r++) CHECK(holds(in + r * n, n, base + r + (kind == 7) * me * n, 1));
      return ok;
  }
}

/* All ranks queue for one target's lock, under which they read its words and count in the word after them. */
static int under_locks(MPI_Win win, int n, uint64_t base, int target) {
  uint64_t one = 1, before, last = 0;
  for (int round = 0; round < OPERATIONS; round++) {
    if (!passed(MPI_Win_lock(round % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, win))) return 0;
    int ok = passed(MPI_Get(in, n, MPI_UINT64_T, target, 0, n, MPI_UINT64_T, win));
    ok &= passed(MPI_Fetch_and_op(&one, &before, MPI_UINT64_T, target, n, MPI_SUM, win));
    if (!passed(MPI_Win_unlock(target, win)) || !ok) return 0;
    CHECK(holds(in, n, base + target, 1) && before >= last && before < (uint64_t)members * OPERATIONS);
    last = before + 1;
  }
  return 1;
}

/* A window cannot be revoked, so a rank makes both fences whatever happens. */
static int between_fences(MPI_Win win, int n, uint64_t base, int shift) {
  fill(out, n, ~base + me);
  int ok = passed(MPI_Win_fence(0, win));
  ok = ok && passed(MPI_Put(out, n, MPI_UINT64_T, (me + shift) % members, 0, n, MPI_UINT64_T, win));
  return passed(MPI_Win_fence(0, win)) && ok;
}

static int use_window(void) {
  static uint64_t exposed[MOST_WORDS + 1];
  int n = draw_length(MOST_WORDS), allocate = draw(2), fenced = draw(2), other = draw(members);
  uint64_t base = mix(generator), *words = exposed;
  MPI_Aint bytes = (n + 1) * sizeof *words;
  MPI_Win win;
  int made = passed(allocate ? MPI_Win_allocate(bytes, sizeof *words, MPI_INFO_NULL, comm, &words, &win)
                             : MPI_Win_create(words, bytes, sizeof *words, MPI_INFO_NULL, comm, &win));
  if (made) MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN), fill(words, n, base + me), words[n] = 0;
  int ok = all_passed(made) && all_passed((fenced ? between_fences : under_locks)(win, n, base, other));
  if (ok && fenced) CHECK(holds(words, n, ~base + (me + members - other) % members, 1));
  if (ok && !fenced && me == other) CHECK_EQ(words[n], members * OPERATIONS);
  return made && passed(MPI_Win_free(&win)) && ok;
}

/* The part of a batch's answer that comes from every `step`th task. */
static uint64_t tasks(int batch, int first, int step) {
  uint64_t sum = 0;
  for (int task = first; task < TASKS; task += step) sum += mix(batch * TASKS + task);
  return sum;
}

static int run_batch(uint64_t seed, int batch, uint64_t *sum) {
  int ok = 1;
  generator = mix(seed + mix(2 * batch));
  if (draw(4) == 0 && with_windows) ok = use_window();
  else for (int i = 0; ok && i < OPERATIONS; i++) ok = communicate(i);
  *sum = tasks(batch, me, members);
  ok = ok && passed(MPI_Allreduce(MPI_IN_PLACE, sum, 1, MPI_UINT64_T, MPI_SUM, comm));
  /* A rank that failed has drawn fewer numbers than the others. */
  generator = mix(seed + mix(2 * batch + 1));
  return all_passed(ok);
}

static void adopt(MPI_Comm new) {
  comm = new;
  MPI_Comm_rank(comm, &me);
  members = size_of(comm);
  note_deaths((1 << size) - 1 - group_from(MPI_Comm_group, comm));
}

/* Returns the number of victims. Some die right after another, while the survivors recover. */
static int plan_deaths(void) {
  double start = now(), moment = 0;
  OK(MPI_Allreduce(MPI_IN_PLACE, &start, 1, MPI_DOUBLE, MPI_MAX, WORLD));
  int victims = 1 + draw(size - 1);
  for (int planned = 0; planned < victims;) {
    int victim = draw(size);
    moment = planned && draw(2) ? moment + 1e-6 * draw(1 << draw(12)) : 1e-6 * draw(1e6 * PERIOD);
    planned += !deaths[victim];
    deaths[victim] = start + 0.005 + moment;
  }
  meet();
  if (deaths[rank]) {
    timer_t timer;
    struct itimerspec when = {.it_value = {deaths[rank], 1e9 * fmod(deaths[rank], 1)}};
    struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    CHECK_EQ(timer_create(CLOCK_MONOTONIC, &death, &timer), 0);
    CHECK_EQ(timer_settime(timer, TIMER_ABSTIME, &when, NULL), 0);
  }
  return victims;
}

int main(int argc, char **argv) {
  start_tolerant();
  CHECK(argc > 1 && size > 1 && size <= MOST_RANKS);
  uint64_t seed = generator = mix(atol(argv[1])), answer = 0, expected = 0, sum;
  with_windows = argc == 2;
  adopt(duplicate(WORLD));
  int victims = plan_deaths(), batches = 0;
  for (int left = LAST_BATCHES; left > 0;) {
    if (run_batch(seed, batches, &sum)) {
      answer += sum;
      expected += tasks(batches++, 0, 1);
      left -= members == size - victims;
    } else {
      MPI_Comm smaller;
      OK(MPIX_Comm_shrink(comm, &smaller));
      OK(MPI_Comm_free(&comm));
      adopt(smaller);
    }
  }
  CHECK(answer == expected);
  OK(MPI_Allreduce(MPI_IN_PLACE, &longest, 1, MPI_DOUBLE, MPI_MAX, comm));
  if (me == 0) printf("%d deaths in %d batches, learnt of within %.3f ms\n", victims, batches, 1e3 * longest);
  MPI_Comm_free(&comm);
  return finish(victims);
}
