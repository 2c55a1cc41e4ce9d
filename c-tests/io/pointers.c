/* ranks: 1 4 */
/* The individual and the shared file pointer count etypes of the view, and a file has the size that it was given. */
#include "file.h"

#define EXPECT(getter, expected) \
  do { \
    MPI_Offset offset; \
    getter(file, &offset); \
    CHECK_EQ(offset, expected); \
    MPI_Barrier(MPI_COMM_WORLD); \
  } while (0)

static void individual(void) {
  MPI_File file = temporary(MPI_INFO_NULL);
  MPI_Offset byte;
  MPI_File_set_size(file, 100);
  MPI_File_preallocate(file, 50);
  EXPECT(MPI_File_get_size, 100);
  view(file, 8, MPI_INT, periodic(2, 5, MPI_INT));
  MPI_File_read(file, (int[3]){0}, 3, MPI_INT, MPI_STATUS_IGNORE);
  EXPECT(MPI_File_get_position, 3);
  MPI_File_get_byte_offset(file, 3, &byte);
  CHECK_EQ(byte, 32);
  MPI_File_seek(file, -2, MPI_SEEK_CUR);
  EXPECT(MPI_File_get_position, 1);
  MPI_File_seek(file, -1, MPI_SEEK_END);
  EXPECT(MPI_File_get_position, 9);

  MPI_File other;
  MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_WRONLY | MPI_MODE_APPEND, MPI_INFO_NULL, &other);
  MPI_File_get_position(other, &byte);
  CHECK_EQ(byte, 100);
  MPI_File_close(&other);
  discard(file);
}

static void shared(void) {
  enum { EACH = 50 };
  int contents[4 * EACH + 10], mine[4], seen[4] = {0}, ordered = size * (size + 1) / 2;
  MPI_File file = temporary(MPI_INFO_NULL);
  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  MPI_File_write_ordered(file, (int[]){rank, rank, rank, rank}, rank + 1, MPI_INT, MPI_STATUS_IGNORE);
  for (int i = 0; i < EACH; i++) MPI_File_write_shared(file, &(int){rank * EACH + i}, 1, MPI_INT, MPI_STATUS_IGNORE);
  CHECK_EQ(peek(contents, sizeof contents), (ordered + size * EACH) * sizeof(int));
  EXPECT(MPI_File_get_position_shared, ordered + size * EACH);
  for (int i = 0; i <= rank; i++) CHECK_EQ(contents[rank * (rank + 1) / 2 + i], rank);
  for (int i = ordered; i < ordered + size * EACH; i++) CHECK_EQ(contents[i] % EACH, seen[contents[i] / EACH]++);

  MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
  MPI_File_read_ordered_begin(file, mine, rank + 1, MPI_INT);
  MPI_File_read_ordered_end(file, mine, MPI_STATUS_IGNORE);
  CHECK(mine[0] == rank && mine[rank] == rank);
  discard(file);
}

int main(void) {
  start();
  individual();
  shared();
  CHECK(access("data", F_OK) != 0);
  return MPI_Finalize();
}
