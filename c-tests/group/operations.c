/* ranks: 4 */
/* Group constructors give the processes that the standard names, in its order. */
#include "../check.h"

static MPI_Group world;

/* Checks that the group holds these ranks of MPI_COMM_WORLD, and frees it. */
static void expect(MPI_Group group, int count, const int *ranks) {
  int size, rank, mine = MPI_UNDEFINED, me, got[4];
  MPI_Comm_rank(MPI_COMM_WORLD, &me);
  MPI_Group_size(group, &size);
  CHECK(size == count);
  MPI_Group_translate_ranks(group, size, (int[]){0, 1, 2, 3}, world, got);
  for (int i = 0; i < size; i++) {
    CHECK(got[i] == ranks[i]);
    if (got[i] == me) mine = i;
  }
  MPI_Group_rank(group, &rank);
  CHECK(rank == mine);
  CHECK((group == MPI_GROUP_EMPTY) == (size == 0));
  MPI_Group_free(&group);
  CHECK(group == MPI_GROUP_NULL);
}

static int compare(MPI_Group a, MPI_Group b) {
  int result;
  MPI_Group_compare(a, b, &result);
  return result;
}

int main(void) {
  MPI_Group a, b, made;
  int got[3];
  MPI_Init(NULL, NULL);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 3, (int[]){3, 0, 2}, &a);
  MPI_Group_excl(world, 2, (int[]){3, 0}, &b);

  MPI_Group_intersection(a, b, &made), expect(made, 1, (int[]){2});
  MPI_Group_difference(a, b, &made), expect(made, 2, (int[]){3, 0});
  MPI_Group_difference(a, world, &made), expect(made, 0, NULL);
  MPI_Group_incl(a, 0, NULL, &made), expect(made, 0, NULL);
  MPI_Group_range_incl(world, 2, (int[][3]){{3, 0, -2}, {0, 0, 5}}, &made), expect(made, 3, (int[]){3, 1, 0});
  MPI_Group_range_excl(a, 1, (int[][3]){{0, 2, 2}}, &made), expect(made, 1, (int[]){0});
  MPI_Group_union(a, b, &made);
  CHECK(compare(made, world) == MPI_SIMILAR && compare(a, a) == MPI_IDENT && compare(a, b) == MPI_UNEQUAL);
  expect(made, 4, (int[]){3, 0, 2, 1});

  MPI_Group_translate_ranks(a, 3, (int[]){0, MPI_PROC_NULL, 2}, b, got);
  CHECK(got[0] == MPI_UNDEFINED && got[1] == MPI_PROC_NULL && got[2] == 1);

  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  CHECK_ERROR(MPI_Group_incl(a, 1, (int[]){3}, &made), MPI_ERR_RANK);
  CHECK_ERROR(MPI_Group_incl(a, 2, (int[]){1, 1}, &made), MPI_ERR_RANK);
  CHECK_ERROR(MPI_Group_range_incl(a, 1, (int[][3]){{0, 1, 0}}, &made), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Group_translate_ranks(a, 1, (int[]){7}, b, got), MPI_ERR_RANK);
  CHECK_ERROR(MPI_Group_size(MPI_GROUP_NULL, got), MPI_ERR_GROUP);

  expect(a, 3, (int[]){3, 0, 2});
  expect(b, 2, (int[]){1, 2});
  MPI_Group_free(&world);
  return MPI_Finalize();
}
