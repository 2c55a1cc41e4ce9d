/* ranks: 1 3; only: volley */
/* A registered representation, in which an int takes 5 bytes, a short 3 and a float 4, all most significant first. */
#include <pthread.h>
#include <stddef.h>

#include "file.h"

enum { LONG = 120000 };
typedef struct {
  short a;
  int b;
} Mixed;

static struct {
  int calls, code;
  MPI_Aint extent;
  void *userbuf;
} state;
static pthread_t main_thread;
static MPI_Datatype mixed, strided;

static int extent(MPI_Datatype type, MPI_Aint *bytes, void *extra) {
  CHECK(extra == &state);
  *bytes = type == MPI_INT ? 5 : type == MPI_SHORT ? 3 : type == MPI_FLOAT ? 4 : state.extent;
  return *bytes ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int convert(int writing, char *userbuf, MPI_Datatype type, MPI_Count count, unsigned char *file, MPI_Offset first) {
  CHECK(pthread_equal(pthread_self(), main_thread) && count > 0);
  state.calls++, state.userbuf = userbuf;
  for (MPI_Offset item = first; item < first + count; item++) {
    char *place = userbuf + item * sizeof(int) * (type == strided ? 2 : 1);
    int is_short = type == mixed && item % 2 == 0, is_float = type == MPI_FLOAT_INT && item % 2 == 0;
    int native = is_short ? 2 : 4, stored = is_float ? 4 : native + 1;
    if (writing) memset(file, 0, stored);
    for (int i = 0; i < native; i++) {
      if (writing) file[stored - 1 - i] = place[i];
      else place[i] = file[stored - 1 - i];
    }
    file += stored;
  }
  return state.code;
}

#define CONVERSION(name, Count, writing) \
  static int name(void *userbuf, MPI_Datatype type, Count count, void *file, MPI_Offset first, void *extra) { \
    CHECK(extra == &state); \
    return convert(writing, userbuf, type, count, file, first); \
  }
CONVERSION(in, int, 0)
CONVERSION(out, int, 1)
CONVERSION(in_c, MPI_Count, 0)
CONVERSION(out_c, MPI_Count, 1)

static MPI_File viewed(const char *datarep, MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype) {
  MPI_Info info = info_of("collective_buffering", "true");
  MPI_File file = temporary(info);
  MPI_Info_free(&info);
  MPI_File_set_view(file, displacement, etype, filetype, datarep, MPI_INFO_NULL);
  return file;
}

enum { ALONE, ALL, NONBLOCKING, SPLIT, ATOMIC, WAYS };

static int move(int way, int writing, MPI_File file, void *data, int count, MPI_Datatype type) {
  MPI_Status status;
  MPI_Request request;
  MPI_File_set_atomicity(file, way == ATOMIC);
  MPI_File_seek(file, 0, MPI_SEEK_SET);
  if (way == NONBLOCKING) {
    writing ? MPI_File_iwrite_all(file, data, count, type, &request) : MPI_File_iread_all(file, data, count, type, &request);
    usleep(20000); /* The progress thread may finish the transfer, but must not convert. */
    MPI_Wait(&request, &status);
  } else if (way == SPLIT) {
    writing ? MPI_File_write_all_begin(file, data, count, type) : MPI_File_read_all_begin(file, data, count, type);
    writing ? MPI_File_write_all_end(file, data, &status) : MPI_File_read_all_end(file, data, &status);
  } else if (way == ALONE) {
    writing ? MPI_File_write(file, data, count, type, &status) : MPI_File_read(file, data, count, type, &status);
  } else {
    writing ? MPI_File_write_all(file, data, count, type, &status) : MPI_File_read_all(file, data, count, type, &status);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Get_elements(&status, type, &count);
  return count;
}

/* The ranks' blocks of ints alternate in the file. An access is longer than one call of a conversion function. */
static void interleaved(const char *datarep, int way) {
  enum { BLOCK = 1000 };
  static int data[2 * LONG + 2];
  unsigned char bytes[5 * BLOCK * 3];
  char name[MPI_MAX_DATAREP_STRING];
  MPI_Datatype filetype = periodic(BLOCK, BLOCK * size, MPI_INT), etype;
  MPI_Offset offset;
  MPI_Aint file_extent;
  MPI_Type_commit(&filetype);
  MPI_File file = viewed(datarep, 5 * BLOCK * rank, MPI_INT, filetype);
  MPI_File_get_type_extent(file, filetype, &file_extent);
  CHECK_EQ(file_extent, 5 * BLOCK * size);
  MPI_Type_free(&filetype);
  MPI_File_get_view(file, &offset, &etype, &filetype, name);
  CHECK(!strcmp(name, datarep));
  MPI_Type_free(&filetype);

  for (int i = 0; i < LONG; i++) data[i] = 256 * i + rank;
  state.calls = 0;
  CHECK_EQ(move(way, 1, file, data, LONG, MPI_INT), LONG);
  CHECK(state.calls > 1 && state.userbuf == data);
  MPI_File_get_position(file, &offset);
  CHECK_EQ(offset, LONG);
  MPI_File_get_byte_offset(file, BLOCK + 1, &offset);
  CHECK_EQ(offset, 5 * (BLOCK * (size + rank) + 1));
  MPI_File_get_size(file, &offset);
  CHECK_EQ(offset, 5 * LONG * size);
  peek(bytes, sizeof bytes);
  CHECK(!memcmp(bytes + 5 * (BLOCK * rank + 258), (char[]){0, 0, 1, 2, rank}, 5));

  /* This asks for one more than there is. */
  memset(data, -1, sizeof data);
  CHECK_EQ(move(way, 0, file, data, LONG + 1, strided), LONG);
  for (int i = 0; i < 2 * LONG + 2; i++) CHECK_EQ(data[i], i % 2 || i >= 2 * LONG ? -1 : 128 * i + rank);
  discard(file);
}

/* A piece, or the file, may end within an element, and the file within an item. */
static void structures(int way) {
  static Mixed data[LONG];
  MPI_File file = viewed("wide", 0, MPI_BYTE, MPI_BYTE);
  for (int i = 0; i < LONG; i++) data[i] = (Mixed){i % 999, -i};
  move(way, 1, file, data, LONG * (rank == 0), mixed);
  MPI_File_set_size(file, 8 * LONG - 1);
  memset(data, 0, sizeof data);
  CHECK_EQ(move(way, 0, file, data, LONG, mixed), 2 * LONG - 1);
  for (int i = 0; i < LONG; i++) CHECK(data[i].a == i % 999 && data[i].b == (i < LONG - 1 ? -i : 0));
  discard(file);
}

/* A pair is two items, and the shared pointer counts etypes of the file. */
static void pairs_in_order(void) {
  struct {
    float value;
    int index;
  } pair = {0.5f, rank}, all[3];
  MPI_Offset bytes;
  MPI_File file = viewed("wide", 0, MPI_FLOAT_INT, MPI_FLOAT_INT);
  MPI_File_write_ordered(file, &pair, 1, MPI_FLOAT_INT, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_File_get_size(file, &bytes);
  CHECK_EQ(bytes, 9 * size);
  MPI_File_read_at(file, 0, all, size, MPI_FLOAT_INT, MPI_STATUS_IGNORE);
  for (int i = 0; i < size; i++) CHECK(all[i].value == 0.5f && all[i].index == i);
  discard(file);
}

static void one_way(void) {
  float value = 1, back;
  MPI_Register_datarep("one way", MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL, extent, &state);
  MPI_Register_datarep("other way", MPI_CONVERSION_FN_NULL, out, extent, &state);
  MPI_File file = viewed("one way", 0, MPI_FLOAT, MPI_FLOAT);
  MPI_File_write_at_all(file, rank, &value, 1, MPI_FLOAT, MPI_STATUS_IGNORE);
  CHECK(peek(&back, sizeof back) == sizeof back && back == 1);
  MPI_File_set_view(file, 5 * rank, MPI_BYTE, MPI_BYTE, "other way", MPI_INFO_NULL);
  char bytes[5];
  MPI_File_write_at(file, 0, &(int){0x01020304}, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_read_at(file, 0, bytes, 5, MPI_BYTE, MPI_STATUS_IGNORE);
  CHECK(!memcmp(bytes, "\0\1\2\3\4", 5));
  discard(file);
}

static void errors(void) {
  char name[MPI_MAX_DATAREP_STRING + 1] = {0};
  int value = 0;
  MPI_Aint bytes;
  CHECK_ERROR(MPI_Register_datarep("wide", in, out, extent, NULL), MPI_ERR_DUP_DATAREP);
  CHECK_ERROR(MPI_Register_datarep_c("external32", in_c, out_c, extent, NULL), MPI_ERR_DUP_DATAREP);
  CHECK_ERROR(MPI_Register_datarep("no extent", in, out, NULL, NULL), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Register_datarep(name, in, out, extent, NULL), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Register_datarep(memset(name, 'x', sizeof name - 1), in, out, extent, NULL), MPI_ERR_ARG);

  MPI_File file = viewed("wide", 0, MPI_INT, MPI_INT);
  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  MPI_Aint answers[] = {0, -7, MPI_UNDEFINED};
  for (int i = 0; i < 3; i++) {
    state.extent = answers[i];
    int class = i == 2 ? MPI_ERR_VALUE_TOO_LARGE : MPI_ERR_CONVERSION;
    CHECK_ERROR(MPI_File_get_type_extent(file, MPI_CHAR, &bytes), class);
    CHECK_ERROR(MPI_File_write_ordered(file, &value, 1, rank ? MPI_INT : MPI_CHAR, MPI_STATUS_IGNORE), rank ? 0 : class);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_CHAR, MPI_CHAR, "wide", MPI_INFO_NULL), class);
  }
  /* A rank whose conversion fails leaves no other waiting. */
  MPI_File_set_size(file, 5 * size);
  state.code = rank ? MPI_SUCCESS : MPI_ERR_OTHER;
  int class = rank ? MPI_SUCCESS : MPI_ERR_CONVERSION;
  CHECK_ERROR(MPI_File_write_at(file, rank, &value, 1, MPI_INT, MPI_STATUS_IGNORE), class);
  CHECK_ERROR(MPI_File_write_at_all(file, rank, &value, 1, MPI_INT, MPI_STATUS_IGNORE), class);
  CHECK_ERROR(MPI_File_read_at_all(file, rank, &value, 1, MPI_INT, MPI_STATUS_IGNORE), class);
  discard(file);
}

int main(void) {
  start();
  main_thread = pthread_self();
  state.extent = 1;
  MPI_Aint offsets[] = {offsetof(Mixed, a), offsetof(Mixed, b)};
  MPI_Type_create_struct(2, (int[]){1, 1}, offsets, (MPI_Datatype[]){MPI_SHORT, MPI_INT}, &mixed);
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &strided);
  MPI_Type_commit(&mixed);
  MPI_Type_commit(&strided);
  CHECK_EQ(MPI_Register_datarep("wide", in, out, extent, &state), MPI_SUCCESS);
  CHECK_EQ(MPI_Register_datarep_c("wide, large counts", in_c, out_c, extent, &state), MPI_SUCCESS);
  for (int way = 0; way < WAYS; way++) interleaved(way % 2 ? "wide" : "wide, large counts", way);
  structures(ALONE);
  structures(ALL);
  pairs_in_order();
  one_way();
  errors();
  MPI_Type_free(&mixed);
  MPI_Type_free(&strided);
  MPI_Finalize();
  return 0;
}
