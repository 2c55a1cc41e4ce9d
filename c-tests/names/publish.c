/* ranks: 1 4; only: volley */
/* Published names: any text, the error classes, and one winner among publishers that race. */
#include "check.h"

#define NONE MPI_INFO_NULL
static int rank, size;
static char found[MPI_MAX_PORT_NAME];

static void any_text(void) {
  char service[5000], port[MPI_MAX_PORT_NAME + 1] = {0};
  memset(service, '/', sizeof service);
  sprintf(service + sizeof service - 20, "../\n\xff%d", rank);
  memset(port, 0xfe, MPI_MAX_PORT_NAME);
  CHECK_ERROR(MPI_Publish_name(service, NONE, port), MPI_ERR_PORT);
  CHECK_ERROR(MPI_Publish_name(service, NONE, ""), MPI_ERR_PORT);
  CHECK_ERROR(MPI_Publish_name("", NONE, "port"), MPI_ERR_SERVICE);
  CHECK_ERROR(MPI_Lookup_name(service, NONE, found), MPI_ERR_NAME);
  CHECK_ERROR(MPI_Unpublish_name(service, NONE, "port"), MPI_ERR_SERVICE);
  CHECK_EQ(MPI_Publish_name(service, NONE, port + 1), MPI_SUCCESS);
  CHECK_ERROR(MPI_Publish_name(service, NONE, "another"), MPI_ERR_SERVICE);
  CHECK_ERROR(MPI_Unpublish_name(service, NONE, "another"), MPI_ERR_SERVICE);
  CHECK(!MPI_Lookup_name(service, NONE, found) && !strcmp(found, port + 1));
  CHECK_EQ(MPI_Unpublish_name(service, NONE, found), MPI_SUCCESS);
  CHECK_ERROR(MPI_Lookup_name(service, NONE, found), MPI_ERR_NAME);
}

/* The owner looks its name up too, which must not end it. The ranks take turns at withdrawing it. */
static void race(int round) {
  char port[32];
  sprintf(port, "%0*d", 1 + round % 9, rank);
  int class = error_class(MPI_Publish_name("contested", NONE, port)), won = class == MPI_SUCCESS;
  CHECK(won || class == MPI_ERR_SERVICE);
  CHECK_EQ(MPI_Lookup_name("contested", NONE, found), MPI_SUCCESS);
  int sums[] = {won, won * rank};
  MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CHECK(sums[0] == 1 && atoi(found) == sums[1] && strlen(found) == strlen(port));
  if (rank == round % size) CHECK_EQ(MPI_Unpublish_name("contested", NONE, found), MPI_SUCCESS);
  MPI_Barrier(MPI_COMM_WORLD);
  if (round % 2) CHECK_ERROR(MPI_Lookup_name("contested", NONE, found), MPI_ERR_NAME);
  MPI_Barrier(MPI_COMM_WORLD);
}

/* With no barriers, a name still has one owner at a time. */
static void scramble(void) {
  char port[32];
  sprintf(port, "%d", rank);
  int class = error_class(MPI_Publish_name("scramble", NONE, port));
  if (class == MPI_ERR_SERVICE) return;
  CHECK(!class && !MPI_Lookup_name("scramble", NONE, found) && !strcmp(found, port));
  CHECK_EQ(MPI_Unpublish_name("scramble", NONE, port), MPI_SUCCESS);
}

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  any_text();
  for (int round = 0; round < 40; round++) race(round);
  for (int round = 0; round < 500; round++) scramble();
  MPI_Finalize();
  return 0;
}
