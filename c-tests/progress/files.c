/* ranks: 2 3; env: LEVEL=single; env: LEVEL=multiple; only: volley */
/* Nonblocking collective accesses to a file finish on the other ranks while one is outside MPI. The ranks' blocks are
 * interleaved, so that they need each other. */
#include "progress.h"

enum { BLOCK = 8, LARGE = 20000 * BLOCK };

/* A small access uses the file pointer, and a large one an offset. */
static void run(int writes, int large) {
  int words = large ? LARGE : 2 * BLOCK;
  MPI_File file;
  MPI_Datatype block, turn;
  MPI_Request request;
  long *out = filled(rank, 0, words, 1), *in = blank(words);
  int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  CHECK_EQ(MPI_File_open(WORLD, note("data", steps, 0), mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
  MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
  MPI_Type_contiguous(BLOCK, MPI_LONG, &block);
  MPI_Type_create_resized(block, 0, size * BLOCK * sizeof(long), &turn);
  MPI_Type_commit(&turn);
  MPI_File_set_view(file, rank * BLOCK * sizeof(long), MPI_LONG, turn, "native", MPI_INFO_NULL);
  if (!writes) MPI_File_write_at_all(file, 0, out, words, MPI_LONG, MPI_STATUS_IGNORE), MPI_File_sync(file);

  begin_step();
  if (writes && large) MPI_File_iwrite_at_all(file, 0, out, words, MPI_LONG, &request);
  if (writes && !large) MPI_File_iwrite_all(file, out, words, MPI_LONG, &request);
  if (!writes && large) MPI_File_iread_at_all(file, 0, in, words, MPI_LONG, &request);
  if (!writes && !large) MPI_File_iread_all(file, in, words, MPI_LONG, &request);
  end_step(1, &request);

  if (writes) MPI_File_sync(file), MPI_File_read_at_all(file, 0, in, words, MPI_LONG, MPI_STATUS_IGNORE);
  EXPECT(holds(in, rank, 0, words, 1));
  MPI_File_close(&file);
  MPI_Type_free(&turn), MPI_Type_free(&block);
  free(out), free(in);
}

int main(void) {
  start_job();
  for (owner = 0; owner < 2; owner++)
    for (order = 0; order < ORDERS; order++)
      for (int writes = 0; writes < 2; writes++)
        for (int large = 0; large < 2; large++)
          if (picked("%s/%s", writes ? "iwrite" : "iread", large ? "large" : "small")) run(writes, large);
  return end_job();
}
