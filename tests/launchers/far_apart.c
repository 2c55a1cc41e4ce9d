/* A program of sessions whose last rank ends well after the others. The file `working` exists in between. */
#include <unistd.h>

#include "session/sessions.h"

int main(void) {
  MPI_Session session;
  int rank, size;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Comm comm = everyone_in(session);
  MPI_Comm_rank(comm, &rank), MPI_Comm_size(comm, &size);
  if (rank == size - 1) fclose(fopen("working", "w"));
  MPI_Barrier(comm);
  MPI_Comm_free(&comm), MPI_Session_finalize(&session);
  if (rank == size - 1) sleep(1), unlink("working");
  return 0;
}
