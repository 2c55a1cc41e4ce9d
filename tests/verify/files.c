/* Mistakes with files. */
#include "scene.h"

static int data[64];
static MPI_File file;
static MPI_Request request;

static void open_file(void) {
  MPI_File_open(WORLD, "file", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
}

SCENE(write_as_float, 2, error, "signature", "sets an etype of 1 MPI_INT.*writes 2 MPI_FLOAT") {
  open_file();
  MPI_File_set_view(file, 0, wrong ? MPI_INT : MPI_BYTE, MPI_INT, "native", MPI_INFO_NULL); /* HERE */
  MPI_File_write_at_all(file, 8 * rank, data, 2, MPI_FLOAT, NO_STATUS); /* HERE */
  MPI_File_close(&file);
}

SCENE(filetype_of_floats, 2, error, "signature", "filetype of 2 MPI_FLOAT, and an etype of 1 MPI_INT") {
  MPI_Datatype filetype;
  MPI_Type_vector(2, 1, 2, wrong ? MPI_FLOAT : MPI_INT, &filetype), MPI_Type_commit(&filetype);
  open_file();
  MPI_File_set_view(file, 0, MPI_INT, filetype, "native", MPI_INFO_NULL); /* HERE */
  MPI_File_close(&file), MPI_Type_free(&filetype);
}

SCENE(write_changes_before_wait, 2, error, "buffer-changed", "MPI_File_iwrite_at") {
  open_file();
  MPI_File_iwrite_at(file, 8 * rank, data, 2, MPI_INT, &request); /* HERE */
  data[wrong ? 1 : 2]++;
  MPI_Wait(&request, NO_STATUS); /* HERE */
  MPI_File_close(&file);
}

SCENE(write_changes_before_end, 2, error, "buffer-changed", "MPI_File_write_ordered_end") {
  open_file();
  MPI_File_write_ordered_begin(file, data, 2, MPI_INT); /* HERE */
  data[wrong ? 1 : 2]++;
  MPI_File_write_ordered_end(file, data, NO_STATUS); /* HERE */
  MPI_File_close(&file);
}

SCENE(write_what_is_being_read, 2, error, "buffer-overlap", "writes buf.*reads buf") {
  open_file();
  MPI_File_iread_at_all(file, 0, data, 2, MPI_INT, &request); /* HERE */
  MPI_File_write_at(file, 8 + 4 * rank, data + (wrong ? 1 : 2), 1, MPI_INT, NO_STATUS); /* HERE */
  MPI_Wait(&request, NO_STATUS);
  MPI_File_close(&file);
}

SCENE(split_without_end, 2, error, "split-collective", "never ended") {
  open_file();
  MPI_File_read_all_begin(file, data, 2, MPI_INT); /* HERE */
  if (!wrong) MPI_File_read_all_end(file, data, NO_STATUS);
  MPI_File_close(&file);
}

SCENE(split_with_two_buffers, 2, warning, "split-collective", "different buffers") {
  open_file();
  MPI_File_read_all_begin(file, data, 2, MPI_INT); /* HERE */
  MPI_File_read_all_end(file, data + wrong, NO_STATUS); /* HERE */
  MPI_File_close(&file);
}

SCENE(collective_within_split, 2, error, "split-collective", "within a split one") {
  open_file();
  MPI_File_read_all_begin(file, data, 2, MPI_INT); /* HERE */
  (wrong ? MPI_File_read_all : MPI_File_read)(file, data + 2, 2, MPI_INT, NO_STATUS); /* HERE */
  MPI_File_read_all_end(file, data, NO_STATUS);
  MPI_File_close(&file);
}
