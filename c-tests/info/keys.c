/* ranks: 2 */
#include "check.h"

int main(void) {
  char key[MPI_MAX_INFO_KEY], value[16];
  MPI_Info info, copy;
  int flag, len = 0, keys;

  /* Info objects work at any time. */
  MPI_Info_create(&info);
  MPI_Info_set(info, "first", "old");
  MPI_Info_set(info, "second", "2");
  MPI_Info_set(info, "first", "a long value");
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);

  MPI_Info_get_string(info, "first", &len, value, &flag);
  CHECK(flag && len == 13);
  len = 4;
  MPI_Info_get_string(info, "first", &len, value, &flag);
  CHECK(len == 13 && strcmp(value, "a l") == 0);
  MPI_Info_get_string(info, "First", &len, value, &flag);
  CHECK(!flag && len == 13);

  MPI_Info_dup(info, &copy);
  MPI_Info_delete(info, "first");
  CHECK_ERROR(MPI_Info_delete(info, "first"), MPI_ERR_INFO_NOKEY);
  CHECK_ERROR(MPI_Info_set(info, "", "value"), MPI_ERR_INFO_KEY);
  MPI_Info_get_nkeys(info, &keys);
  CHECK_EQ(keys, 1);
  MPI_Info_get_nthkey(copy, 1, key);
  CHECK(strcmp(key, "second") == 0);
  CHECK(MPI_Info_get_nthkey(copy, 2, key) != MPI_SUCCESS);

  len = sizeof value;
  MPI_Info_get_string(MPI_INFO_ENV, "maxprocs", &len, value, &flag);
  CHECK(!flag || strcmp(value, "2") == 0);
  MPI_Info_free(&copy);
  MPI_Finalize();
  MPI_Info_free(&info);
  CHECK(info == MPI_INFO_NULL);
  return 0;
}
