/* A PMPI tool whose wrapper calls the library through a function of its own. */
#include <mpi.h>

static int receives;

static int count(void *buffer, int len, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status) {
  receives++;
  return PMPI_Recv(buffer, len, type, source, tag, comm, status);
}

int MPI_Recv(void *buffer, int len, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status) {
  return count(buffer, len, type, source, tag, comm, status);
}
