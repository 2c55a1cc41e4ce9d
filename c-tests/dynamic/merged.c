/* ranks: 1 2 */
/* Collectives, splits, windows and files on a communicator of two jobs. */
#include "../rma/windows.h"
#include "dynamic.h"

static void collectives(MPI_Comm comm, int count) {
  int n = size_of(comm), me = rank_in(comm), total = n * count;
  int *out = malloc(total * sizeof *out), *in = malloc(total * sizeof *in);
  MPI_Request request;
  for (int i = 0; i < total; i++) out[i] = in[i] = i + me;
  MPI_Bcast(in, count, MPI_INT, n - 1, comm);
  for (int i = 0; i < count; i++) CHECK_EQ(in[i], i + n - 1);
  MPI_Iallreduce(out, in, count, MPI_INT, MPI_SUM, comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int i = 0; i < count; i++) CHECK_EQ(in[i], n * i + n * (n - 1) / 2);
  MPI_Reduce_scatter_block(out, in, count, MPI_INT, MPI_MAX, comm);
  for (int i = 0; i < count; i++) CHECK_EQ(in[i], me * count + i + n - 1);
  MPI_Scan(out, in, count, MPI_INT, MPI_SUM, comm);
  for (int i = 0; i < count; i++) CHECK_EQ(in[i], (me + 1) * i + me * (me + 1) / 2);
  MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, comm);
  for (int i = 0; i < total; i++) CHECK_EQ(in[i], me * count + i % count + i / count);
  MPI_Scatter(out, count, MPI_INT, in, count, MPI_INT, 0, comm);
  for (int i = 0; i < count; i++) CHECK_EQ(in[i], me * count + i);
  MPI_Gather(out, count, MPI_INT, in, count, MPI_INT, n - 1, comm);
  for (int i = 0; i < total && me == n - 1; i++) CHECK_EQ(in[i], i % count + i / count);
  MPI_Allgather(out, count, MPI_INT, in, count, MPI_INT, comm);
  for (int i = 0; i < total; i++) CHECK_EQ(in[i], i % count + i / count);
  free(out), free(in);
}

/* Unless a setting makes each rank a node, the processes of one host share memory, whichever job they belong to. */
static void splits(MPI_Comm all) {
  char hosts[size_of(all)][MPI_MAX_PROCESSOR_NAME], host[MPI_MAX_PROCESSOR_NAME] = "";
  int neighbours = 0;
  MPI_Comm comm;
  MPI_Get_processor_name(host, &(int){0});
  MPI_Allgather(host, sizeof host, MPI_CHAR, hosts, sizeof host, MPI_CHAR, all);
  for (int other = 0; other < size_of(all); other++) neighbours += !strcmp(hosts[other], host);
  MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, NONE, &comm);
  if (!getenv("VOLLEY_TRANSPORT")) CHECK_EQ(size_of(comm), neighbours);
  collectives(comm, 10);
  part(&comm);
  MPI_Comm_split(all, rank_in(all) % 2, -rank_in(all), &comm);
  CHECK_EQ(rank_in(comm), size_of(comm) - 1 - rank_in(all) / 2);
  collectives(comm, 10);
  part(&comm);
}

static void windows(MPI_Comm all, enum flavor flavor) {
  enum { LONG = 20000 };
  static long out[LONG], in[LONG], one = 1;
  struct window w = open_window_on(all, flavor, 2 * LONG + 1);
  for (enum epoch epoch = 0; epoch < EPOCHS; epoch++) {
    for (int i = 0; i < LONG; i++) out[i] = i + 10 * epoch + w.rank, w.cells[LONG + i] = -out[i];
    begin(&w, epoch);
    MPI_Put(out, LONG, MPI_LONG, w.right, at(&w, w.right, 0), LONG, MPI_LONG, w.win);
    MPI_Get(in, LONG, MPI_LONG, w.right, at(&w, w.right, LONG), LONG, MPI_LONG, w.win);
    MPI_Accumulate(&one, 1, MPI_LONG, w.right, at(&w, w.right, 2 * LONG), 1, MPI_LONG, MPI_SUM, w.win);
    end(&w, epoch);
    for (int i = 0; i < LONG; i++) CHECK(w.cells[i] == i + 10 * epoch + w.left && -in[i] == i + 10 * epoch + w.right);
    CHECK_EQ(w.cells[2 * LONG], epoch + 1);
  }
  /* The atomics of both jobs on one cell lose no update. */
  begin(&w, LOCK_ALL);
  for (int i = 0; i < 20; i++) fetch(&w, 0, 2 * LONG, MPI_SUM, 1);
  end(&w, LOCK_ALL);
  if (w.rank == 0) CHECK_EQ(w.cells[2 * LONG], EPOCHS + 20 * w.size);
  if (flavor == SHARED) {
    long *cells;
    MPI_Win_shared_query(w.win, w.right, &(MPI_Aint){0}, &(int){0}, &cells);
    CHECK_EQ(cells[0], 10 * LOCK_ALL + w.rank);
  }
  close_window(&w);
}

static void files(MPI_Comm all) {
  enum { COUNT = 5000 };
  int n = size_of(all), me = rank_in(all), out[COUNT], in[n * COUNT];
  MPI_File file;
  MPI_Datatype every_nth;
  MPI_Type_create_resized(MPI_INT, 0, n * sizeof(int), &every_nth);
  MPI_Type_commit(&every_nth);
  CHECK_EQ(MPI_File_open(all, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, NONE, &file), 0);
  MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
  MPI_File_set_view(file, me * sizeof(int), MPI_INT, every_nth, "native", NONE);
  for (int i = 0; i < COUNT; i++) out[i] = n * i + me;
  MPI_File_write_all(file, out, COUNT, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", NONE);
  MPI_File_set_atomicity(file, 1);
  MPI_File_write_ordered(file, &(int){-me}, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_Barrier(all);
  MPI_File_read_at(file, 0, in, n * COUNT, MPI_INT, MPI_STATUS_IGNORE);
  for (int i = 0; i < n * COUNT; i++) CHECK_EQ(in[i], i < n ? -i : i);
  MPI_File_close(&file);
  MPI_Type_free(&every_nth);
}

int main(int argc, char **argv) {
  MPI_Comm inter, all;
  start_as(argv[0], MPI_THREAD_SINGLE);
  inter = argc > 1 ? parent : spawn(WORLD, 2, "child");
  /* The children come first, so rank 0 is not the parents'. */
  MPI_Intercomm_merge(inter, !is_child(), &all);
  CHECK_EQ(rank_in(all), is_child() ? rank : 2 + rank);
  for (int count = 1; count < 200000; count *= 47) collectives(all, count);
  splits(all);
  for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) windows(all, flavor);
  files(all);
  part(&all);
  if (!is_child()) part(&inter);
  return finish();
}
