/* ranks: 3; only: volley */
/* Atomic writes never mix, and external32 files have the standard's bytes at scaled offsets. */
#include "file.h"

static void atomic(void) {
  enum { COUNT = 40, PERIOD = 5000 };
  int data[COUNT], flag;
  MPI_File file = temporary(MPI_INFO_NULL);
  view(file, 0, MPI_INT, periodic(1, PERIOD, MPI_INT));
  MPI_File_set_atomicity(file, 1);
  MPI_File_get_atomicity(file, &flag);
  CHECK(flag);
  for (int round = 0; round < 100; round++) {
    for (int i = 0; i < COUNT; i++) data[i] = round * size + rank;
    MPI_Request request = MPI_REQUEST_NULL;
    if (round % 4 == 0) MPI_File_iwrite_at_all(file, 0, data, COUNT, MPI_INT, &request);
    else MPI_File_write_at(file, 0, data, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, data, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++) CHECK_EQ(data[i], data[0]);
  }
  discard(file);
}

static void external32(void) {
  MPI_File file = temporary(MPI_INFO_NULL);
  MPI_Datatype filetype = periodic(1, size, MPI_LONG), etype;
  MPI_Status status;
  MPI_Aint extent;
  MPI_Offset displacement;
  long back[3] = {0};
  char contents[64], name[MPI_MAX_DATAREP_STRING];
  MPI_Type_commit(&filetype);
  MPI_File_set_view(file, 4 * rank, MPI_LONG, filetype, "external32", MPI_INFO_NULL);
  MPI_File_get_type_extent(file, filetype, &extent);
  CHECK_EQ(extent, 4 * size);
  MPI_Type_free(&filetype);
  MPI_File_get_view(file, &displacement, &etype, &filetype, name);
  CHECK(displacement == 4 * rank && etype == MPI_LONG && !strcmp(name, "external32"));
  MPI_Type_free(&filetype);

  MPI_File_write_at_all(file, 0, (long[]){rank, -1 - rank}, 2, MPI_LONG, &status);
  CHECK_EQ(count_of(&status, MPI_LONG), 2);
  MPI_File_sync(file);
  CHECK_EQ(peek(contents, sizeof contents), 24);
  CHECK(!memcmp(contents, "\0\0\0\0\0\0\0\1\0\0\0\2\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff\xfd", 24));
  MPI_File_read_at_all(file, 0, back, 3, MPI_LONG, &status);
  CHECK(count_of(&status, MPI_LONG) == 2 && back[0] == rank && back[1] == -1 - rank && back[2] == 0);
  discard(file);
}

int main(void) {
  start();
  atomic();
  external32();
  return MPI_Finalize();
}
