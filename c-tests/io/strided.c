/* ranks: 1 3; only: volley */
/* Interleaved blocks reach their places by every form of access, with or without holes, and holes keep their bytes. */
#include "file.h"

enum form { INDEPENDENT, COLLECTIVE, NONBLOCKING, SPLIT, FORMS };
enum { HEADER = 3, OLD = 1000, TOTAL = 30000 };

static void transfer(MPI_File file, enum form form, int writing, int *data, int count, MPI_Datatype type,
                     int expected) {
  MPI_Status status;
  MPI_Request request;
  MPI_File_seek(file, 0, MPI_SEEK_SET);
  if (form == INDEPENDENT) {
    if (writing) MPI_File_write(file, data, count, type, &status);
    else MPI_File_read(file, data, count, type, &status);
  } else if (form == COLLECTIVE) {
    if (writing) MPI_File_write_all(file, data, count, type, &status);
    else MPI_File_read_all(file, data, count, type, &status);
  } else if (form == NONBLOCKING) {
    if (writing) MPI_File_iwrite_all(file, data, count, type, &request);
    else MPI_File_iread_all(file, data, count, type, &request);
    MPI_Wait(&request, &status);
  } else {
    if (writing) MPI_File_write_at_all_begin(file, 0, data, count, type);
    else MPI_File_read_at_all_begin(file, 0, data, count, type);
    if (writing) MPI_File_write_at_all_end(file, data, &status);
    else MPI_File_read_at_all_end(file, data, &status);
  }
  CHECK_EQ(count_of(&status, type), expected);
}

/* Each int of the file gets its own index. In memory they are `spacing` apart. */
static void interleave(MPI_Info info, enum form form, int block, int hole, int spacing) {
  static int data[2 * TOTAL + 20], contents[TOTAL + HEADER];
  int period = size * block + hole, count = TOTAL / period * block;
  MPI_File file = temporary(info);
  MPI_Datatype spaced = periodic(1, spacing, MPI_INT);
  MPI_Type_commit(&spaced);
  for (int i = 0; i < OLD; i++) contents[i] = -i;
  MPI_File_write_at_all(file, 0, contents, rank ? 0 : OLD, MPI_INT, MPI_STATUS_IGNORE);

  view(file, (HEADER + rank * block) * sizeof(int), MPI_INT, periodic(block, period, MPI_INT));
  for (int i = 0; i < count; i++) data[i * spacing] = HEADER + i / block * period + rank * block + i % block;
  transfer(file, form, 1, data, count, spaced, count);
  int length = peek(contents, sizeof contents) / sizeof(int);
  CHECK_EQ(length, HEADER + count / block * period - hole);
  for (int i = 0; i < length; i++)
    CHECK_EQ(contents[i], i >= HEADER && (i - HEADER) % period < size * block ? i : i < OLD ? -i : 0);

  memset(data, 0, sizeof data);
  transfer(file, form, 0, data, count + 10, spaced, count);
  for (int i = 0; i < (count + 10) * spacing; i++) {
    int n = i / spacing;
    CHECK_EQ(data[i], i % spacing || n >= count ? 0 : HEADER + n / block * period + rank * block + n % block);
  }
  MPI_Type_free(&spaced);
  discard(file);
}

/* Several nonblocking collectives may be under way at once, and be awaited in any order. */
static void overlapping_calls(void) {
  enum { CALLS = 5, EACH = 2000 };
  static int data[CALLS][EACH], contents[CALLS * EACH * 3];
  MPI_Request requests[CALLS];
  MPI_File file = temporary(MPI_INFO_NULL);
  view(file, rank * sizeof(int), MPI_INT, periodic(1, size, MPI_INT));
  for (int call = 0; call < CALLS; call++) {
    for (int i = 0; i < EACH; i++) data[call][i] = (call * EACH + i) * size + rank;
    MPI_File_iwrite_all(file, data[call], EACH, MPI_INT, &requests[call]);
  }
  for (int call = CALLS; call--;) MPI_Wait(&requests[(call + rank) % CALLS], MPI_STATUS_IGNORE);
  CHECK_EQ(peek(contents, sizeof contents), sizeof data * size);
  for (int i = 0; i < CALLS * EACH * size; i++) CHECK_EQ(contents[i], i);
  discard(file);
}

static void reports_hint(MPI_Info given, const char *key, const char *expected) {
  char value[32];
  int length = sizeof value, found;
  MPI_Info info;
  MPI_File file = temporary(given);
  MPI_File_get_info(file, &info);
  MPI_Info_get_string(info, key, &length, value, &found);
  CHECK(found && !strcmp(value, expected));
  MPI_Info_free(&info);
  discard(file);
}

int main(void) {
  MPI_Info small;
  start();
  MPI_Info aggregated = info_of("collective_buffering", "true");
  MPI_Info striped = info_of("striping_unit", "12288");
  MPI_Info_set(striped, "striping_factor", "2");
  MPI_Info_set(striped, "cb_buffer_size", "8192");
  MPI_Info_set(striped, "collective_buffering", "true");
  MPI_Info_create(&small);
  MPI_Info_set(small, "cb_buffer_size", " 10000");
  MPI_Info_set(small, "cb_nodes", "2");
  MPI_Info_set(small, "romio_ds_write", "Enable");
  for (enum form form = 0; form < FORMS; form++) {
    interleave(MPI_INFO_NULL, form, 1, 0, 1);
    interleave(MPI_INFO_NULL, form, 7, 2, 2);
    interleave(MPI_INFO_NULL, form, 2500, 0, 2);
    interleave(aggregated, form, 7, 2, 1);
    interleave(small, form, 33, 5, 1);
    interleave(striped, form, form % 2 ? 33 : 4000, form / 2, 1);
  }
  reports_hint(striped, "striping_unit", "12288");
  overlapping_calls();
  MPI_Info_free(&striped);
  MPI_Info_free(&small);
  MPI_Info_free(&aggregated);
  return MPI_Finalize();
}
