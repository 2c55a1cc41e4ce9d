/* A PMPI tool that reports each barrier. */
#include <mpi.h>
#include <stdio.h>

int MPI_Barrier(MPI_Comm comm) {
  puts("barrier");
  return PMPI_Barrier(comm);
}
