/* As profilers for Open MPI do, this replaces a function in both languages. */
#include <mpi.h>
#include <stdio.h>

void pmpi_barrier_(MPI_Fint *comm, MPI_Fint *ierror);

void mpi_barrier_(MPI_Fint *comm, MPI_Fint *ierror) {
  puts("barrier in Fortran");
  pmpi_barrier_(comm, ierror);
}

int MPI_Barrier(MPI_Comm comm) {
  puts("barrier in C");
  return PMPI_Barrier(comm);
}
