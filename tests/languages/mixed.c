/* C's half of the program in mixed.f90. The functions that return an int are Fortran's logical ones. */
#include <mpi.h>
#include <stddef.h>

static int owned;

void c_starts_(MPI_Fint *f_comm, MPI_Fint *key, MPI_Aint *address) {
  MPI_Comm comm;
  MPI_Init(NULL, NULL);
  MPI_Comm_dup(MPI_COMM_SELF, &comm);
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, NULL);
  MPI_Comm_set_attr(comm, *key, &owned);
  *f_comm = MPI_Comm_c2f(comm);
  *address = (MPI_Aint)&owned;
}

int c_reads_attributes_(MPI_Fint *f_comm, MPI_Fint keys[3]) {
  void *values[3];
  for (int i = 0, flag; i < 3; i++) {
    MPI_Comm_get_attr(MPI_Comm_f2c(*f_comm), keys[i], &values[i], &flag);
    if (!flag) return 0;
  }
  return values[0] == &owned && *(MPI_Aint *)values[1] == (MPI_Aint)1 << 40 && *(MPI_Fint *)values[2] == -7;
}

int c_reads_status_(MPI_Fint *f_status) {
  MPI_Status status;
  int count;
  MPI_Status_f2c(f_status, &status);
  MPI_Get_count(&status, MPI_INTEGER, &count);
  return status.MPI_TAG == 20 && count == 3;
}

int c_reads_f08_status_(MPI_F08_status *f08_status) {
  MPI_Status status;
  MPI_Status_f082c(f08_status, &status);
  return status.MPI_TAG == 21;
}

int c_ignores_(MPI_Fint *one, MPI_Fint *many) { return one == MPI_F_STATUS_IGNORE && many == MPI_F_STATUSES_IGNORE; }

int c_closes_(MPI_Fint *f_file) {
  MPI_File file = MPI_File_f2c(*f_file);
  return MPI_File_close(&file) == MPI_SUCCESS && file == MPI_FILE_NULL;
}
