/* Mistakes in collective calls. */
#include "scene.h"

static int in[64], out[64];
static MPI_Comm comm;
static MPI_Request request;

/* Whether this is the rank that makes the mistake. */
static int errs(void) { return wrong && rank == size - 1; }

SCENE(broadcast_as_float, 3, error, "signature", "2 MPI_INT.*2 MPI_FLOAT|2 MPI_FLOAT.*2 MPI_INT") {
  MPI_Bcast(in, 2, errs() ? MPI_FLOAT : MPI_INT, 0, WORLD); /* HERE */
}

SCENE(too_much_room, 2, warning, "signature", "sends 2 MPI_INT") {
  MPI_Bcast(in, errs() ? 3 : 2, MPI_INT, 0, WORLD); /* HERE */
}

SCENE(too_little_room, 2, error, "signature", "receives 1 MPI_INT") {
  MPI_Bcast(in, errs() ? 1 : 2, MPI_INT, 0, WORLD); /* HERE */
}

SCENE(one_block_as_float, 3, error, "signature", "rank 2: MPI_Alltoallw .* sends 1 MPI_FLOAT.*rank 1: .* receives 1 MPI_INT") {
  int counts[] = {1, 1, 1}, at[] = {0, 4, 8};
  MPI_Datatype ints[] = {MPI_INT, MPI_INT, MPI_INT}, sent[] = {MPI_INT, errs() ? MPI_FLOAT : MPI_INT, MPI_INT};
  MPI_Alltoallw(in, counts, at, sent, out, counts, at, ints, WORLD); /* HERE */
}

SCENE(between_two_groups, 3, error, "signature", "MPI_Igather") {
  MPI_Comm side;
  MPI_Comm_split(WORLD, rank > 0, 0, &side);
  MPI_Intercomm_create(side, 0, WORLD, !rank, 0, &comm);
  MPI_Igather(in, 1, errs() ? MPI_FLOAT : MPI_INT, out, 1, MPI_INT, rank ? 0 : MPI_ROOT, comm, &request); /* HERE */
  MPI_Wait(&request, NO_STATUS);
  MPI_Comm_free(&comm), MPI_Comm_free(&side);
}

SCENE(another_operator, 4, error, "disagreement", "op = MPI_SUM.*op = MPI_MAX|op = MPI_MAX.*op = MPI_SUM") {
  MPI_Allreduce(in, out, 1, MPI_INT, errs() ? MPI_MAX : MPI_SUM, WORLD); /* HERE */
}

SCENE(another_root, 2, error, "disagreement", "disagree on root") {
  MPI_Reduce(in, out, 1, MPI_INT, MPI_SUM, errs(), WORLD); /* HERE */
}

SCENE(another_call, 2, error, "disagreement", "different collective calls") {
  if (errs()) MPI_Barrier(WORLD); /* HERE */
  else MPI_Comm_dup(WORLD, &comm), MPI_Comm_free(&comm); /* HERE */
}

SCENE(in_place_in_one_rank, 2, error, "disagreement", "MPI_IN_PLACE = true") {
  MPI_Allgather(errs() ? MPI_IN_PLACE : in, 1, MPI_INT, out, 1, MPI_INT, WORLD); /* HERE */
}

SCENE(another_grid, 2, error, "disagreement", "dims = \\[1, 2\\]") {
  MPI_Cart_create(WORLD, 2, errs() ? (int[]){1, 2} : (int[]){2, 1}, (int[]){0, rank + 1}, 0, &comm); /* HERE */
  MPI_Comm_free(&comm);
}

SCENE(another_group, 2, error, "disagreement", "disagree on group") {
  MPI_Group world, group;
  MPI_Comm_group(WORLD, &world);
  MPI_Group_incl(world, 2, errs() ? (int[]){1, 0} : (int[]){0, 1}, &group);
  MPI_Comm_create(WORLD, group, &comm); /* HERE */
  MPI_Comm_free(&comm), MPI_Group_free(&group), MPI_Group_free(&world);
}

SCENE(another_file_size, 2, error, "disagreement", "size = 200") {
  MPI_File file;
  MPI_File_open(WORLD, "sized", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  MPI_File_set_size(file, errs() ? 200 : 100); /* HERE */
  MPI_File_close(&file);
}

SCENE(result_in_use, 2, error, "buffer-overlap", "writes recvbuf.*reads buffer") {
  MPI_Iallreduce(in, out, 4, MPI_INT, MPI_SUM, WORLD, &request); /* HERE */
  MPI_Bcast(wrong && rank == 0 ? out : out + 4, 1, MPI_INT, 0, WORLD); /* HERE */
  MPI_Wait(&request, NO_STATUS);
}

SCENE(gathered_twice, 2, error, "buffer-overlap", "would write twice to recvbuf") {
  MPI_Gatherv(in, 2, MPI_INT, out, (int[]){2, 2}, (int[]){0, 2 - wrong}, MPI_INT, 0, WORLD); /* HERE */
}

SCENE(not_the_same_size, 2, error, "disagreement", "size = 8.*size = 16|size = 16.*size = 8") {
  MPI_Info info;
  MPI_Win window;
  MPI_Info_create(&info);
  MPI_Info_set(info, "same_size", wrong ? "true" : "false");
  MPI_Win_create(in, 8 + 8 * rank, 4, info, WORLD, &window); /* HERE */
  MPI_Win_free(&window);
  MPI_Info_free(&info);
}

SCENE(another_file, 2, warning, "disagreement", "opens .one.*opens .other|opens .other.*opens .one") {
  MPI_File file;
  const char *name = errs() ? "other" : rank ? "./one" : "one";
  if (!MPI_File_open(WORLD, name, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file)) MPI_File_close(&file); /* HERE */
}
