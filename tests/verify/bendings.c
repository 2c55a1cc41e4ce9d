/* What the standard forbids and Volley accepts. */
#include "scene.h"

static int ints[8], more[8];

SCENE(aliased_reduction, 2, warning, "nonstandard", "share memory.*MPI_IN_PLACE.*2 times") {
  MPI_Allreduce(wrong ? ints : MPI_IN_PLACE, ints, 2, MPI_INT, MPI_SUM, WORLD); /* HERE */
}

SCENE(aliased_block, 2, warning, "nonstandard", "share memory") {
  MPI_Datatype type = wrong ? MPI_INT : MPI_DATATYPE_NULL;
  MPI_Allgather(wrong ? &ints[rank] : MPI_IN_PLACE, wrong, type, ints, 1, MPI_INT, WORLD); /* HERE */
}

SCENE(in_place_everywhere, 2, warning, "nonstandard", "away from its root") {
  MPI_Reduce(wrong || rank == 0 ? MPI_IN_PLACE : more, ints, 2, MPI_INT, MPI_SUM, 0, WORLD); /* HERE */
}

SCENE(no_datatype_in_a_send, 2, warning, "nonstandard", "a count of zero") {
  if (rank == 0) MPI_Send(NULL, 0, wrong ? MPI_DATATYPE_NULL : MPI_INT, 1, 0, WORLD); /* HERE */
  else MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, NO_STATUS);
}

SCENE(no_datatype_in_a_collective, 2, warning, "nonstandard", "a count of zero") {
  /* These datatypes are not significant. */
  MPI_Gather(ints, 1, MPI_INT, more, rank == 0, rank == 0 ? MPI_INT : MPI_DATATYPE_NULL, 0, WORLD);
  MPI_Scatter(more, rank == 0, rank == 0 ? MPI_INT : MPI_DATATYPE_NULL, ints, 1, MPI_INT, 0, WORLD);
  MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, ints, 1, MPI_INT, WORLD);
  MPI_Bcast(NULL, 0, wrong ? MPI_DATATYPE_NULL : MPI_INT, 0, WORLD); /* HERE */
}

SCENE(null_status, 1, warning, "nonstandard", "a null pointer stands for a status") {
  MPI_Sendrecv(ints, 1, MPI_INT, 0, 0, more, 1, MPI_INT, 0, 0, WORLD, wrong ? NULL : NO_STATUS); /* HERE */
}

SCENE(null_neighbour, 1, warning, "nonstandard", "MPI_PROC_NULL as a neighbour") {
  MPI_Comm graph;
  int peer[] = {wrong ? MPI_PROC_NULL : 0}, one[] = {1};
  MPI_Dist_graph_create_adjacent(WORLD, 1, peer, one, 1, peer, one, MPI_INFO_NULL, 0, &graph); /* HERE */
  MPI_Comm_free(&graph);
}

SCENE(repeated_rank, 2, warning, "nonstandard", "excluded from a group twice") {
  MPI_Group all, rest;
  MPI_Comm_group(WORLD, &all);
  MPI_Group_excl(all, 1 + wrong, ints, &rest); /* HERE */
  MPI_Group_free(&all);
  MPI_Group_free(&rest);
}

SCENE(negative_color, 1, warning, "nonstandard", "color of a split is negative") {
  MPI_Comm part;
  MPI_Comm_split(WORLD, wrong ? -5 : MPI_UNDEFINED, 0, &part); /* HERE */
  if (part != MPI_COMM_NULL) MPI_Comm_free(&part);
}

SCENE(few_dimensions, 1, warning, "nonstandard", "maxdims") {
  MPI_Comm grid;
  MPI_Cart_create(WORLD, 2, (int[]){1, 1}, ints, 0, &grid);
  MPI_Cart_coords(grid, 0, 2 - wrong, more); /* HERE */
  MPI_Comm_free(&grid);
}

SCENE(sum_of_characters, 2, warning, "nonstandard", "does not define MPI_SUM for MPI_CHAR") {
  MPI_Allreduce(ints, more, 4, MPI_BYTE, MPI_BOR, WORLD);
  MPI_Allreduce(ints, more, 4, wrong ? MPI_CHAR : MPI_SIGNED_CHAR, MPI_SUM, WORLD); /* HERE */
}

SCENE(sum_of_a_derived_type, 2, warning, "nonstandard", "MPI_MAX is applied to a derived datatype") {
  MPI_Datatype pair;
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_commit(&pair);
  MPI_Allreduce(ints, more, 2, wrong ? pair : MPI_INT, MPI_MAX, WORLD); /* HERE */
  MPI_Type_free(&pair);
}

SCENE(key_freed_twice, 1, warning, "nonstandard", "freed twice") {
  int key, copy;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
  MPI_Comm_set_attr(WORLD, copy = key, NULL);
  MPI_Comm_free_keyval(&key);
  if (wrong) MPI_Comm_free_keyval(&copy); /* HERE */
}
