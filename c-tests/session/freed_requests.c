/* ranks: 2; only: volley */
/* MPI_Comm_disconnect and MPI_Session_finalize complete the operations whose requests were freed. */
#include <unistd.h>

#include "sessions.h"

enum { BYTES = 4 << 20 };
enum ending { DISCONNECT, FREE, NEITHER, ENDINGS };
static char data[BYTES];

int main(void) {
  for (enum ending ending = 0; ending < ENDINGS; ending++) {
    MPI_Session session;
    MPI_Request request;
    int rank;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Comm comm = everyone_in(session);
    MPI_Comm_rank(comm, &rank);
    memset(data, rank == 0, BYTES);
    if (rank == 1) usleep(50000);
    if (rank == 0 && ending == FREE)
      MPI_Isendrecv(data, BYTES, MPI_BYTE, 1, 0, NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, comm, &request);
    else if (rank == 0) MPI_Isend(data, BYTES, MPI_BYTE, 1, 0, comm, &request);
    else MPI_Irecv(data, BYTES, MPI_BYTE, 0, 0, comm, &request);
    MPI_Request_free(&request);
    if (ending == DISCONNECT) MPI_Comm_disconnect(&comm);
    if (ending == FREE) MPI_Comm_free(&comm);
    if (ending != DISCONNECT) MPI_Session_finalize(&session);
    CHECK(!memchr(data, 0, BYTES));
    memset(data, 0, BYTES);
    if (ending == DISCONNECT) MPI_Session_finalize(&session);
  }
}
