/* A library that depends on MPI. */
#include <mpi.h>

double now(void) { return MPI_Wtime(); }
