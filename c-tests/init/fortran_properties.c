/* only: volley */
/* The version is MPI-5.0's where the header's is, and a Fortran layer cannot register properties that do not hold. */
#include "check.h"

int main(void) {
  int version, subversion, yes = -1, no = 0, is_set;
  char value[8];
  MPI_Info info;
  MPI_Get_version(&version, &subversion);
  CHECK(MPI_VERSION < 5 || (version == MPI_VERSION && subversion == MPI_SUBVERSION));
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);

  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_integer_size", "8");
  CHECK_ERROR(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
  MPI_Info_free(&info);
  MPI_Abi_get_fortran_info(&info);
  MPI_Info_get_string(info, "mpi_integer_size", &(int){sizeof value}, value, &is_set);
  CHECK(is_set && !strcmp(value, "4"));
  MPI_Info_free(&info);

  CHECK_ERROR(MPI_Abi_set_fortran_booleans(sizeof yes, &no, &yes), MPI_ERR_ABI);
  CHECK_EQ(MPI_Abi_set_fortran_booleans(sizeof yes, &yes, &no), MPI_SUCCESS);
  CHECK_ERROR(MPI_Abi_set_fortran_booleans(sizeof yes, &yes, &no), MPI_ERR_ABI);
  MPI_Abi_get_fortran_booleans(sizeof yes, &no, &yes, &is_set);
  CHECK(is_set && no == -1 && yes == 0);
  MPI_Finalize();
  return 0;
}
