/* ranks: 1 2 */
/* Partitioned sends from rank 0 to the last rank: unlike partitions, early arrival, matching order and threads. */
#include <pthread.h>

#include "../check.h"

enum { TOTAL = 60000, PARTS = 12 };

static int out[TOTAL], in[2 * TOTAL], sender, receiver, last;
static MPI_Request send = MPI_REQUEST_NULL, receive = MPI_REQUEST_NULL;

static void pair(int send_parts, int receive_parts, MPI_Datatype type) {
  if (sender) MPI_Psend_init(out, send_parts, TOTAL / send_parts, MPI_INT, last, 4, MPI_COMM_WORLD, MPI_INFO_NULL, &send);
  if (receiver)
    MPI_Precv_init(in, receive_parts, TOTAL / receive_parts, type, 0, 4, MPI_COMM_WORLD, MPI_INFO_NULL, &receive);
}

static void start(int round) {
  for (int i = 0; i < TOTAL; i++) out[i] = round * TOTAL + i;
  if (sender) MPI_Start(&send);
  if (receiver) MPI_Start(&receive);
}

static void finish(int round, int stride) {
  MPI_Status status;
  int count;
  if (sender) MPI_Wait(&send, MPI_STATUS_IGNORE);
  if (!receiver) return;
  MPI_Wait(&receive, &status), MPI_Get_count(&status, MPI_INT, &count);
  CHECK(status.MPI_SOURCE == 0 && status.MPI_TAG == 4 && count == TOTAL);
  for (int i = 0; i < TOTAL; i++) CHECK(in[i * stride] == round * TOTAL + i);
}

static void unpair(void) {
  if (sender) MPI_Request_free(&send);
  if (receiver) MPI_Request_free(&receive);
}

/* The receiver's second fifth overlaps the sender's twelfths 2 to 4. */
static void a_partition_arrives_before_the_rest(void) {
  int arrived = 0;
  pair(PARTS, 5, MPI_INT), start(1);
  if (sender) MPI_Pready_range(2, 4, send);
  while (receiver && !arrived) MPI_Parrived(receive, 1, &arrived);
  if (receiver) {
    MPI_Parrived(receive, 0, &arrived);
    CHECK(!arrived && in[TOTAL / 5] == out[TOTAL / 5] && in[2 * TOTAL / 5 - 1] == out[2 * TOTAL / 5 - 1]);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (sender) MPI_Pready_list(9, (int[]){11, 0, 5, 6, 1, 10, 9, 8, 7}, send);
  finish(1, 1), unpair();
}

static void *mark(void *first) {
  for (int part = *(int *)first; part < PARTS; part += 3) MPI_Pready(part, send);
  return NULL;
}

static void threads_mark_partitions(void) {
  MPI_Datatype spaced;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced), MPI_Type_commit(&spaced);
  pair(PARTS, 100, spaced), MPI_Type_free(&spaced);
  for (int round = 0; round < 10; round++) {
    pthread_t threads[3];
    int firsts[3] = {0, 1, 2};
    start(round);
    for (int t = 0; sender && t < 3; t++) pthread_create(&threads[t], NULL, mark, &firsts[t]);
    for (int t = 0; sender && t < 3; t++) pthread_join(threads[t], NULL);
    finish(round, 2);
  }
  unpair();
}

/* Requests with one envelope match in the order of their creation, whatever the order of their starts. */
static void creation_order_decides(void) {
  MPI_Request sends[2], receives[2];
  int values[2] = {7, 8}, got[2] = {0, 0};
  for (int i = 0; i < 2; i++) {
    if (sender) MPI_Psend_init(&values[i], 1, 1, MPI_INT, last, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &sends[i]);
    if (receiver) MPI_Precv_init(&got[i], 1, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &receives[i]);
  }
  if (receiver) MPI_Startall(2, receives);
  for (int i = 1; sender && i >= 0; i--) MPI_Start(&sends[i]), MPI_Pready(0, sends[i]);
  for (int i = 0; sender && i < 2; i++) MPI_Wait(&sends[i], MPI_STATUS_IGNORE), MPI_Request_free(&sends[i]);
  for (int i = 0; receiver && i < 2; i++) MPI_Wait(&receives[i], MPI_STATUS_IGNORE), MPI_Request_free(&receives[i]);
  CHECK(!receiver || (got[0] == 7 && got[1] == 8));
}

int main(void) {
  int provided, rank, size;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
  last = size - 1, sender = rank == 0, receiver = rank == last;
  threads_mark_partitions();
  creation_order_decides();
  a_partition_arrives_before_the_rest();
  return MPI_Finalize();
}
