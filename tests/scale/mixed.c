/* Many ranks on one node split, exchange halos, run collectives and use a window. Each then has few mappings, and they
 * take under 4 MiB each: private memory, page tables, and their part of all that is shared. */
#include "check.h"

enum { HALO = 512, VECTOR = 4096 };
static int rank, size;

/* The number after `name` in a file of /proc/self. */
static long field(const char *path, const char *name) {
  char line[256];
  long value = -1;
  FILE *file = fopen(path, "r");
  while (fgets(line, sizeof line, file))
    if (!strncmp(line, name, strlen(name))) value = atol(line + strlen(name));
  fclose(file);
  CHECK(value >= 0);
  return value;
}

static long shared_mappings(void) {
  char line[512];
  long count = 0;
  FILE *file = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, file)) count += strstr(line, "memfd:volley") != NULL;
  fclose(file);
  return count;
}

static void exchange_halos(MPI_Comm grid) {
  static int out[HALO], in[HALO];
  for (int round = 0; round < 48; round++) {
    int from, to;
    MPI_Cart_shift(grid, round % 3, round % 2 ? 1 : -1, &from, &to);
    out[0] = out[HALO - 1] = rank + round;
    MPI_Sendrecv(out, HALO, MPI_INT, to, 0, in, HALO, MPI_INT, from, 0, grid, MPI_STATUS_IGNORE);
    CHECK(in[0] == from + round && in[HALO - 1] == in[0]);
  }
}

static void run_collectives(MPI_Comm comm) {
  static long vector[VECTOR];
  int me, count, before;
  MPI_Comm_rank(comm, &me), MPI_Comm_size(comm, &count);
  int *out = malloc(count * sizeof *out), *in = malloc(count * sizeof *in);
  for (int i = 0; i < VECTOR; i++) vector[i] = me + i;
  MPI_Allreduce(MPI_IN_PLACE, vector, VECTOR, MPI_LONG, MPI_SUM, comm);
  for (int i = 0; i < VECTOR; i++) CHECK_EQ(vector[i], count * (count - 1) / 2 + count * i);
  vector[VECTOR - 1] = me;
  MPI_Bcast(vector, VECTOR, MPI_LONG, count / 3, comm);
  CHECK_EQ(vector[VECTOR - 1], count / 3);
  MPI_Allgather(&me, 1, MPI_INT, in, 1, MPI_INT, comm);
  for (int other = 0; other < count; other++) out[other] = me - in[other];
  MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, comm);
  for (int other = 0; other < count; other++) CHECK_EQ(in[other], other - me);
  MPI_Scan(&me, &before, 1, MPI_INT, MPI_SUM, comm);
  CHECK_EQ(before, me * (me + 1) / 2);
  free(out), free(in);
}

/* Every rank sends to the first, which so meets all the others. */
static void report_to_first(void) {
  long sum = 0, value = rank;
  if (rank > 0) MPI_Ssend(&value, 1, MPI_LONG, 0, 1, MPI_COMM_WORLD);
  for (int other = 1; rank == 0 && other < size; other++, sum += value)
    MPI_Recv(&value, 1, MPI_LONG, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  CHECK_EQ(sum, rank ? 0 : size * (size - 1L) / 2);
}

int main(void) {
  int dims[3] = {0}, in_third;
  long *counter, one = 1, ticket;
  MPI_Comm grid, third;
  MPI_Win win;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Dims_create(size, 3, dims);
  MPI_Cart_create(MPI_COMM_WORLD, 3, dims, (int[]){1, 1, 1}, 0, &grid);
  MPI_Comm_split(MPI_COMM_WORLD, rank % 3, -rank, &third);
  MPI_Comm_rank(third, &in_third);
  CHECK_EQ(in_third, (size - 1 - rank) / 3);
  exchange_halos(grid), run_collectives(MPI_COMM_WORLD), run_collectives(third), report_to_first();

  MPI_Win_allocate(sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &win);
  *counter = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock_all(0, win);
  MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 0, 0, MPI_SUM, win);
  MPI_Win_unlock_all(win);
  MPI_Allreduce(MPI_IN_PLACE, &ticket, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  CHECK_EQ(ticket, size * (size - 1L) / 2);

  long kib = field("/proc/self/smaps_rollup", "Pss:") + field("/proc/self/status", "VmPTE:"), all;
  long own[] = {field("/proc/self/status", "RssAnon:") + field("/proc/self/status", "VmPTE:"), shared_mappings()}, most[2];
  MPI_Allreduce(&kib, &all, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(own, most, 2, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
  if (rank == 0) printf("%ld KiB a rank, of which at most %ld private, and at most %ld mappings\n", all / size, most[0], most[1]);
  if (rank == 0) CHECK(all / size < 4096 && most[0] < 4096 && most[1] <= 40);
  MPI_Win_free(&win), MPI_Comm_free(&grid), MPI_Comm_free(&third);
  return MPI_Finalize();
}
