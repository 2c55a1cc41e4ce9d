/* ranks: 1 3; only: volley */
/* Attributes, hints, groups, the placing of shared memory, and the progress thread that only some windows start. */
#include <dirent.h>
#include <stdint.h>

#include "windows.h"

static int threads(void) {
  DIR *tasks = opendir("/proc/self/task");
  int count = 0;
  for (struct dirent *task; (task = readdir(tasks));) count += task->d_name[0] != '.';
  closedir(tasks);
  return count;
}

static void *attribute(MPI_Win win, int key) {
  void *value;
  int found;
  MPI_Win_get_attr(win, key, &value, &found);
  CHECK(found);
  return value;
}

static int hint_is(MPI_Win win, const char *key, const char *expected) {
  char value[64];
  int length = sizeof value, found;
  MPI_Info info;
  MPI_Win_get_info(win, &info);
  MPI_Info_get_string(info, key, &length, value, &found);
  MPI_Info_free(&info);
  return expected ? found && !strcmp(value, expected) : !found;
}

static void describe(enum flavor flavor) {
  const int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED, MPI_WIN_FLAVOR_DYNAMIC};
  struct window w = open_window(flavor, 3);
  MPI_Group of_window, of_comm;
  MPI_Info info;
  int likeness;
  CHECK(attribute(w.win, MPI_WIN_BASE) == (flavor == DYNAMIC ? MPI_BOTTOM : w.cells));
  CHECK_EQ(*(MPI_Aint *)attribute(w.win, MPI_WIN_SIZE), flavor == DYNAMIC ? 0 : 3 * sizeof(long));
  CHECK_EQ(*(int *)attribute(w.win, MPI_WIN_DISP_UNIT), flavor == DYNAMIC ? 1 : sizeof(long));
  CHECK_EQ(*(int *)attribute(w.win, MPI_WIN_CREATE_FLAVOR), flavors[flavor]);
  CHECK_EQ(*(int *)attribute(w.win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);

  MPI_Win_get_group(w.win, &of_window), MPI_Comm_group(w.comm, &of_comm);
  MPI_Group_compare(of_window, of_comm, &likeness);
  CHECK_EQ(likeness, MPI_IDENT);
  MPI_Group_free(&of_window), MPI_Group_free(&of_comm);

  MPI_Info_create(&info);
  MPI_Info_set(info, "no_locks", " True"), MPI_Info_set(info, "accumulate_ordering", "sideways");
  MPI_Info_set(info, "unknown", "1");
  MPI_Win_set_info(w.win, info);
  MPI_Info_free(&info);
  CHECK(hint_is(w.win, "no_locks", "true") && hint_is(w.win, "accumulate_ordering", "rar,raw,war,waw"));
  CHECK(hint_is(w.win, "unknown", NULL));
  close_window(&w);
}

/* Rank r has 5 r bytes in units of r + 1, so rank 0 has none. */
static void share(MPI_Comm node, const char *apart) {
  enum { ALIGNMENT = 1 << 21 };
  char *own, *theirs, *next = NULL;
  int rank, size, unit, contiguous = !strcmp(apart, "false");
  MPI_Aint bytes;
  MPI_Info info;
  MPI_Win win;
  MPI_Comm_rank(node, &rank), MPI_Comm_size(node, &size);
  MPI_Info_create(&info);
  MPI_Info_set(info, "alloc_shared_noncontig", apart), MPI_Info_set(info, "mpi_minimum_memory_alignment", "2097152");
  MPI_Win_allocate_shared(5 * rank, rank + 1, info, node, &own, &win);
  MPI_Info_free(&info);
  CHECK(hint_is(win, "alloc_shared_noncontig", apart));
  if (rank == 1 || !contiguous) CHECK_EQ((uintptr_t)own % ALIGNMENT, 0);
  memset(own, rank, 5 * rank);
  MPI_Win_fence(0, win);
  for (int other = 1; other < size; other++) {
    MPI_Win_shared_query(win, other, &bytes, &unit, &theirs);
    CHECK(bytes == 5 * other && unit == other + 1 && theirs[0] == other && theirs[bytes - 1] == other);
    CHECK(!contiguous || !next || theirs == next);
    next = theirs + bytes;
  }
  MPI_Win_shared_query(win, 0, &bytes, &unit, &theirs);
  CHECK(bytes == 0 && theirs == NULL);
  MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &theirs);
  CHECK(size == 1 ? bytes == 0 : bytes == 5 && theirs[0] == 1);
  MPI_Win_free(&win);
}

/* MPI_PROC_NULL stands for rank 0 here, also at ranks that can address only their own memory. */
static void query_private_memory(void) {
  char own[8], *first;
  int rank, unit;
  MPI_Aint bytes;
  MPI_Win win;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_create(own, 1 + rank, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first);
  CHECK(rank ? bytes == 0 : bytes == 1 && first == own);
  MPI_Win_free(&win);
}

int main(void) {
  MPI_Comm node;
  int size, on_node;
  MPI_Init(NULL, NULL);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_size(node, &on_node);
  /* Between nodes any send that has to wait for its connection starts the thread too. */
  int before = threads(), is_countable = on_node == size;
  share(node, "false");
  share(node, "true");
  if (is_countable) CHECK_EQ(threads(), before);
  for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) describe(flavor);
  if (is_countable) CHECK_EQ(threads(), before + (size > 1));
  query_private_memory();
  MPI_Comm_free(&node);
  return MPI_Finalize();
}
