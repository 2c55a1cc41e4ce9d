/* ranks: 2 */
/* Eight threads a rank exchange messages of mixed sizes in every way, and check each payload and its order.
 * STRESS_SECONDS and STRESS_SEED choose a longer or another run. */
#include "../p2p/common.h"

enum { THREADS = 8, BATCH = 12, LARGEST = 150000, STOP = 1 << 20 };
static MPI_Comm own[THREADS], hinted;
static double seconds = 1;
static unsigned long seed = 1;

static unsigned draw(unsigned long *state, unsigned below) {
  *state = *state * 6364136223846793005UL + 1442695040888963407UL;
  return (*state >> 33) % below;
}

static void finish(int count, MPI_Request *requests, MPI_Status *statuses, unsigned how) {
  int flag = 0, index, done, indices[BATCH];
  MPI_Status some[BATCH];
  switch (how) {
    case 0: MPI_Waitall(count, requests, statuses); break;
    case 1: while (!flag) MPI_Testall(count, requests, &flag, statuses); break;
    case 2:
      while (MPI_Waitany(count, requests, &index, some), index != MPI_UNDEFINED) statuses[index] = some[0];
      break;
    case 3:
      while (MPI_Testsome(count, requests, &done, indices, some), done != MPI_UNDEFINED)
        for (int i = 0; i < done; i++) statuses[indices[i]] = some[i];
      break;
    default:
      for (int i = count - 1; i >= 0; i--)
        for (flag = 0; !flag;) MPI_Test(&requests[i], &flag, &statuses[i]);
  }
}

static void *exchange(void *arg) {
  int thread = (long)arg, peer = rank ^ 1, flag;
  /* Both ranks draw the same from `agreed`. */
  unsigned long agreed = seed * 1000 + thread, mine = agreed * 7 + rank;
  unsigned char *source = patterned(LARGEST + 256, 0), *in = malloc(BATCH * LARGEST);
  double end = MPI_Wtime() + seconds;
  for (int go_on = 1; go_on;) {
    MPI_Comm comm = (MPI_Comm[]){WORLD, own[thread], hinted}[draw(&agreed, 3)];
    int count = 1 + draw(&agreed, BATCH), lens[BATCH], starts[BATCH];
    MPI_Request sends[BATCH], receives[BATCH], doomed;
    MPI_Status statuses[BATCH];
    MPI_Irecv(NULL, 0, MPI_BYTE, peer, STOP + THREADS + thread, comm, &doomed);
    for (int i = 0; i < count; i++) {
      lens[i] = draw(&agreed, (int[]){33, 33, 600, 20000, LARGEST}[draw(&agreed, 5)]), starts[i] = draw(&agreed, 256);
      (draw(&mine, 4) ? MPI_Isend : MPI_Issend)(source + starts[i], lens[i], MPI_BYTE, peer, thread, comm, &sends[i]);
    }
    MPI_Cancel(&doomed);
    MPI_Wait(&doomed, statuses);
    CHECK(was_cancelled(statuses));

    int blocking = draw(&mine, 4) == 0;
    for (int i = 0; i < count; i++) {
      int from = comm != hinted && draw(&mine, 2) ? MPI_ANY_SOURCE : peer;
      int tag = comm == own[thread] && draw(&mine, 2) ? MPI_ANY_TAG : thread;
      unsigned char *to = in + i * LARGEST;
      MPI_Message message;
      switch (blocking ? 0 : 1 + draw(&mine, 4)) {
        case 0: MPI_Recv(to, LARGEST, MPI_BYTE, from, tag, comm, &statuses[i]); continue;
        case 1: MPI_Mprobe(from, tag, comm, &message, MPI_STATUS_IGNORE); break;
        case 2: for (flag = 0; !flag;) MPI_Improbe(from, tag, comm, &flag, &message, MPI_STATUS_IGNORE); break;
        default: MPI_Irecv(to, LARGEST, MPI_BYTE, from, tag, comm, &receives[i]); continue;
      }
      MPI_Imrecv(to, LARGEST, MPI_BYTE, &message, &receives[i]);
    }
    if (!blocking) finish(count, receives, statuses, draw(&mine, 5));
    for (int i = 0; i < count; i++) {
      CHECK(statuses[i].MPI_SOURCE == peer && statuses[i].MPI_TAG == thread);
      CHECK_EQ(count_of(&statuses[i], MPI_BYTE), lens[i]);
      CHECK(!memcmp(in + i * LARGEST, source + starts[i], lens[i]));
    }
    finish(count, sends, statuses, draw(&mine, 5));

    /* Now and then one side pauses for long enough that the other sleeps. */
    if (draw(&mine, 200) == 0) nanosleep(&(struct timespec){0, 4000000}, NULL);
    int early = MPI_Wtime() < end;
    MPI_Sendrecv(&early, 1, MPI_INT, peer, STOP + thread, &go_on, 1, MPI_INT, peer, STOP + thread, WORLD, MPI_STATUS_IGNORE);
    go_on &= early;
  }
  free(source), free(in);
  return NULL;
}

int main(void) {
  start(MPI_THREAD_MULTIPLE);
  if (getenv("STRESS_SECONDS")) seconds = atof(getenv("STRESS_SECONDS"));
  if (getenv("STRESS_SEED")) seed = atol(getenv("STRESS_SEED"));
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
  MPI_Info_set(info, "mpi_assert_no_any_source", "true");
  MPI_Comm_dup_with_info(WORLD, info, &hinted);
  for (int t = 0; t < THREADS; t++) MPI_Comm_dup(WORLD, &own[t]);
  in_threads(THREADS, exchange);
  for (int t = 0; t < THREADS; t++) MPI_Comm_free(&own[t]);
  MPI_Comm_free(&hinted);
  MPI_Info_free(&info);
  return MPI_Finalize();
}
