/* What the tests of files share. They run in an empty folder. */
#include <unistd.h>

#include "check.h"

static int rank, size;

static inline void start(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
}

static inline MPI_Info info_of(const char *key, const char *value) {
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, key, value);
  return info;
}

/* A new file that goes when it is closed, and whose errors end the job. */
static inline MPI_File temporary(MPI_Info info) {
  MPI_File file;
  int mode = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  CHECK_EQ(MPI_File_open(MPI_COMM_WORLD, "data", mode, info, &file), MPI_SUCCESS);
  MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
  return file;
}

static inline void discard(MPI_File file) {
  MPI_File_close(&file);
  MPI_Barrier(MPI_COMM_WORLD);
}

/* Sets a view, and frees its filetype. */
static inline void view(MPI_File file, MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype) {
  MPI_Type_commit(&filetype);
  MPI_File_set_view(file, displacement, etype, filetype, "native", MPI_INFO_NULL);
  MPI_Type_free(&filetype);
}

/* `block` elements in every `period`. */
static inline MPI_Datatype periodic(int block, int period, MPI_Datatype element) {
  MPI_Datatype type;
  MPI_Type_create_subarray(1, &period, &block, (int[]){0}, MPI_ORDER_C, element, &type);
  return type;
}

static inline int count_of(const MPI_Status *status, MPI_Datatype type) {
  int count;
  MPI_Get_count(status, type, &count);
  return count;
}

/* Reads the start of the file without MPI, once all ranks have written, and returns the number of bytes. */
static inline size_t peek(void *into, size_t limit) {
  MPI_Barrier(MPI_COMM_WORLD);
  FILE *file = fopen("data", "rb");
  CHECK(file);
  size_t length = fread(into, 1, limit, file);
  fclose(file);
  MPI_Barrier(MPI_COMM_WORLD);
  return length;
}
