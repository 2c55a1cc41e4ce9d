/* ranks: 1 */
#include "check.h"

int main(void) {
  char name[MPI_MAX_OBJECT_NAME], too_long[2 * MPI_MAX_OBJECT_NAME] = {0};
  MPI_Comm copy;
  int len;
  MPI_Init(NULL, NULL);
  MPI_Comm_get_name(MPI_COMM_WORLD, name, &len);
  CHECK(strcmp(name, "MPI_COMM_WORLD") == 0 && len == 14);
  MPI_Type_get_name(MPI_DOUBLE, name, &len);
  CHECK(strcmp(name, "MPI_DOUBLE") == 0);

  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  MPI_Comm_get_name(copy, name, &len);
  CHECK_EQ(len, 0);
  MPI_Comm_set_name(copy, " rows");
  MPI_Comm_get_name(copy, name, &len);
  CHECK(strcmp(name, " rows") == 0);
  memset(too_long, 'x', sizeof too_long - 1);
  MPI_Comm_set_name(copy, too_long);
  MPI_Comm_get_name(copy, name, &len);
  CHECK(len == MPI_MAX_OBJECT_NAME - 1 && name[len] == 0);
  MPI_Comm_free(&copy);
  MPI_Finalize();
  return 0;
}
