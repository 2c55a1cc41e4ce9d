/* A short use of each part of MPI, for tests of what the library needs and what it leaves behind. */
#include "../check.h"

enum { LONG_COUNT = 1 << 16 };

static void tour_messages(MPI_Comm comm, int *out, int *in, int next, int previous) {
  MPI_Request requests[2];
  MPI_Datatype strided;
  MPI_Type_vector(LONG_COUNT / 2, 1, 2, MPI_INT, &strided), MPI_Type_commit(&strided);
  for (int count = 1; count <= LONG_COUNT; count *= 16) {
    MPI_Sendrecv(out, count, MPI_INT, next, 0, in, count, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
    CHECK_EQ(in[count - 1], count - 1);
  }
  /* Out of order, so that messages are unexpected and searches pass over them. */
  MPI_Isend(out, 1, strided, next, 1, comm, &requests[0]), MPI_Issend(out, 1, MPI_INT, next, 2, comm, &requests[1]);
  MPI_Recv(in, 1, MPI_INT, previous, 2, comm, MPI_STATUS_IGNORE);
  MPI_Recv(in, LONG_COUNT / 2, MPI_INT, previous, 1, comm, MPI_STATUS_IGNORE);
  MPI_Waitall(2, requests, (MPI_Status[2]){{0}});
  CHECK_EQ(in[5], 10);
  MPI_Psend_init(out, 2, 4, MPI_INT, next, 3, comm, MPI_INFO_NULL, &requests[0]);
  MPI_Precv_init(in, 2, 4, MPI_INT, previous, 3, comm, MPI_INFO_NULL, &requests[1]);
  MPI_Startall(2, requests), MPI_Pready_range(0, 1, requests[0]), MPI_Waitall(2, requests, (MPI_Status[2]){{0}});
  CHECK_EQ(in[5], 5);
  MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]), MPI_Type_free(&strided);
}

static void tour_collectives(MPI_Comm comm, int *out, int *in, int rank, int size) {
  MPI_Request request;
  for (int count = 2; count * size <= LONG_COUNT; count *= 90) {
    MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, comm);
    CHECK_EQ(in[1], size);
    MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, comm);
    CHECK_EQ(in[0], rank * count);
    MPI_Iscan(out, in, count, MPI_INT, MPI_SUM, comm, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(in[1], rank + 1);
    MPI_Bcast(in, count, MPI_INT, 0, comm);
    CHECK_EQ(in[1], 1);
  }
}

static void tour_window(MPI_Win win, int *out, int next) {
  int found;
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
  MPI_Put(out, LONG_COUNT, MPI_INT, next, 0, LONG_COUNT, MPI_INT, win), MPI_Win_flush(next, win);
  MPI_Accumulate(out, 8, MPI_INT, next, 0, 8, MPI_INT, MPI_SUM, win);
  MPI_Fetch_and_op(out, &found, MPI_INT, next, 3, MPI_NO_OP, win);
  MPI_Win_unlock(next, win);
  CHECK_EQ(found, 6);
  MPI_Win_free(&win);
}

static void tour_file(MPI_Comm comm, int *out, int *in, int rank, int size) {
  MPI_File file;
  MPI_Datatype mine;
  MPI_Type_create_resized(MPI_INT, 0, size * sizeof(int), &mine), MPI_Type_commit(&mine);
  CHECK_EQ(MPI_File_open(comm, "tour.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file), 0);
  MPI_File_set_view(file, rank * sizeof(int), MPI_INT, mine, "external32", MPI_INFO_NULL);
  MPI_File_write_all(file, out, 100, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_sync(file), MPI_Barrier(comm), MPI_File_sync(file);
  MPI_File_read_at(file, 50, in, 50, MPI_INT, MPI_STATUS_IGNORE);
  CHECK_EQ(in[7], 57);
  MPI_File_close(&file), MPI_Type_free(&mine);
}

static void tour(void) {
  int rank, size, key, *memory, *out = malloc(LONG_COUNT * sizeof(int)), *in = calloc(LONG_COUNT, sizeof(int));
  MPI_Comm node, ring;
  MPI_Info info;
  MPI_Win win;
  for (int i = 0; i < LONG_COUNT; i++) out[i] = i;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &(int){1}, 0, &ring), MPI_Comm_rank(ring, &rank);
  int next = (rank + 1) % size, previous = (rank + size - 1) % size;
  MPI_Info_create(&info), MPI_Info_set(info, "key", "value");
  MPI_Comm_split_type(ring, MPI_COMM_TYPE_SHARED, -rank, info, &node);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL), MPI_Comm_free_keyval(&key);

  tour_messages(ring, out, in, next, previous);
  tour_collectives(ring, out, in, rank, size);
  MPI_Win_create(in, LONG_COUNT * sizeof(int), sizeof(int), info, ring, &win);
  tour_window(win, out, next);
  MPI_Win_allocate(LONG_COUNT * sizeof(int), sizeof(int), info, ring, &memory, &win);
  tour_window(win, out, next);
  tour_file(ring, out, in, rank, size);
  MPI_Comm_free(&node), MPI_Comm_free(&ring), MPI_Info_free(&info);
  free(out), free(in);
}
