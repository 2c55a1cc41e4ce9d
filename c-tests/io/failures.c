/* ranks: 1 3; only: volley */
/* Each way to fail has its class, reaches every rank that is affected, and a short write is never a success. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "file.h"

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
  return MPI_Finalize();
}
