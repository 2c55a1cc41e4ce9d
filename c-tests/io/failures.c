/* ranks: 1 3; only: volley */
/* Each way to fail has its class, reaches every rank that is affected, and a short write is never a success. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "file.h"

/* More than a process needs, and less than the largest collective buffer. */
enum { MEMORY = 900 << 20 };

static MPI_File file;
static int data[4096];

static int open_as(const char *name, int mode) {
  return MPI_File_open(MPI_COMM_WORLD, name, mode, MPI_INFO_NULL, &file);
}

static void opening(void) {
  CHECK_ERROR(open_as("missing", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
  CHECK(file == MPI_FILE_NULL);
  CHECK_ERROR(MPI_File_delete("missing", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
  CHECK_ERROR(open_as(".", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
  CHECK_ERROR(open_as("data", MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE);
  CHECK_ERROR(open_as("data", rank == size - 1 ? 0 : MPI_MODE_RDWR), MPI_ERR_AMODE);
  if (size > 1) CHECK_ERROR(open_as("data", rank ? MPI_MODE_RDONLY : MPI_MODE_RDWR), MPI_ERR_NOT_SAME);

  MPI_File existing = temporary(MPI_INFO_NULL);
  CHECK_ERROR(open_as("data", MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL), MPI_ERR_FILE_EXISTS);
  CHECK_EQ(open_as("ufs:data", MPI_MODE_RDONLY), MPI_SUCCESS);
  CHECK_ERROR(MPI_File_write_all(file, data, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_READ_ONLY);
  CHECK_ERROR(MPI_File_read_at_all(file, 0, data, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
  CHECK_ERROR(MPI_File_read_at(file, -1, data, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ARG);
  CHECK_ERROR(MPI_File_read_at(file, 0x7fffffffffffffff, data, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ARG);
  CHECK_ERROR(MPI_File_seek(file, -1, MPI_SEEK_SET), MPI_ERR_ARG);
  CHECK_ERROR(MPI_File_read_all_end(file, data, MPI_STATUS_IGNORE), MPI_ERR_IO);
  CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "other", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP);
  CHECK_ERROR(MPI_File_set_view(file, rank ? 0 : -1, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
  MPI_File_close(&file);
  CHECK_ERROR(MPI_File_sync(file), MPI_ERR_FILE);

  CHECK_EQ(open_as("data", MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL), MPI_SUCCESS);
  CHECK_ERROR(MPI_File_read_shared(file, data, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ACCESS);
  CHECK_ERROR(MPI_File_write(file, data, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_UNSUPPORTED_OPERATION);
  MPI_File_close(&file);

  /* Nothing is denied to root, who therefore acts as somebody else here. */
  uid_t user = geteuid();
  CHECK(chmod("data", 0) == 0 && (user || seteuid(65534) == 0));
  CHECK_ERROR(open_as("data", MPI_MODE_RDONLY), MPI_ERR_ACCESS);
  CHECK(seteuid(user) == 0);
  discard(existing);
}

static void full_disk(void) {
  MPI_Request request;
  CHECK_EQ(open_as("/dev/full", MPI_MODE_WRONLY), MPI_SUCCESS);
  CHECK_ERROR(MPI_File_write(file, data, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE);
  view(file, rank * sizeof(int), MPI_INT, periodic(1, size, MPI_INT));
  CHECK_ERROR(MPI_File_write_all(file, data, 10, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE);
  MPI_File_iwrite_all(file, data, 10, MPI_INT, &request);
  CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE);
  MPI_File_close(&file);
}

static void short_write(void) {
  struct rlimit limit;
  MPI_Status status;
  file = temporary(MPI_INFO_NULL);
  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  signal(SIGXFSZ, SIG_IGN);
  getrlimit(RLIMIT_FSIZE, &limit);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof data / 2, limit.rlim_max});
  int code = MPI_File_write(file, data, sizeof data, MPI_BYTE, &status);
  setrlimit(RLIMIT_FSIZE, &limit);
  CHECK_ERROR(code, MPI_ERR_IO);
  CHECK_EQ(count_of(&status, MPI_BYTE), 0);
  discard(file);
}

/* As an emulator or valgrind does. */
static int ignores_memory_limit(void) {
  struct rlimit limit;
  getrlimit(RLIMIT_DATA, &limit);
  setrlimit(RLIMIT_DATA, &(struct rlimit){MEMORY, limit.rlim_max});
  void *volatile memory = malloc(MEMORY);
  setrlimit(RLIMIT_DATA, &limit);
  int ignored = memory != NULL;
  free(memory);
  return ignored;
}

/* The last rank, an aggregator, lacks `resource`. All ranks fail, and none touches its buffer afterwards. */
static void aggregator_fails(int resource, rlim_t most, int period, int expected) {
  enum { BLOCK = 1 << 17, BLOCKS = 4 };
  struct rlimit limit;
  MPI_Info info = info_of("cb_buffer_size", "1073741824");
  MPI_Info_set(info, "romio_cb_write", "enable");
  char *buffer = mmap(NULL, BLOCK * BLOCKS, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  file = temporary(info);
  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  view(file, rank * BLOCK, MPI_BYTE, periodic(BLOCK, period, MPI_BYTE));
  getrlimit(resource, &limit);
  if (rank == size - 1) setrlimit(resource, &(struct rlimit){most, limit.rlim_max});
  int code = MPI_File_write_at_all(file, 0, buffer, BLOCK * BLOCKS, MPI_BYTE, MPI_STATUS_IGNORE);
  setrlimit(resource, &limit);
  munmap(buffer, BLOCK * BLOCKS);
  CHECK_ERROR(code, expected);
  CHECK_EQ(MPI_File_write_at_all(file, 0, data, 100, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
  MPI_Info_free(&info);
  discard(file);
}

/* Strided writes survive another process that keeps truncating the file. */
static void truncated_meanwhile(void) {
  MPI_Request finished;
  file = temporary(MPI_INFO_NULL);
  view(file, 0, MPI_INT, periodic(1, 100, MPI_INT));
  for (int round = 0; rank == 0 && round < 20; round++)
    MPI_File_write_at(file, 0, data, 4096, MPI_INT, MPI_STATUS_IGNORE);
  MPI_Ibarrier(MPI_COMM_WORLD, &finished);
  for (int done = 0; !done; MPI_Test(&finished, &done, MPI_STATUS_IGNORE)) CHECK(rank != 1 || truncate("data", 0) == 0);
  discard(file);
}

/* The others are not left waiting. */
static void wrong_at_one_rank(void) {
  int wrong = rank == size - 1;
  file = temporary(MPI_INFO_NULL);
  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  CHECK_ERROR(MPI_File_write_at_all(file, wrong ? -1 : rank, data, 1, MPI_INT, MPI_STATUS_IGNORE), wrong * MPI_ERR_ARG);
  CHECK_EQ(MPI_File_write_ordered(file, data, wrong ? 3 : 4, MPI_BYTE, MPI_STATUS_IGNORE) != MPI_SUCCESS, wrong);
  CHECK_ERROR(MPI_File_set_size(file, wrong ? -1 : 8), MPI_ERR_ARG);
  CHECK_ERROR(MPI_File_seek_shared(file, 0, wrong ? -1 : MPI_SEEK_SET), MPI_ERR_ARG);
  discard(file);
}

int main(void) {
  start();
  wrong_at_one_rank();
  opening();
  full_disk();
  short_write();
  if (size > 1) {
    aggregator_fails(RLIMIT_FSIZE, 4096, size << 17, MPI_ERR_IO);
    if (!ignores_memory_limit()) aggregator_fails(RLIMIT_DATA, MEMORY, 1 << 30, MPI_ERR_NO_MEM);
    truncated_meanwhile();
  }
  return MPI_Finalize();
}
