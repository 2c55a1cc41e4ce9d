/* ranks: 3 */
/* Sessions before, during, across and after the world model. */
#include "sessions.h"

int main(void) {
  MPI_Session session;
  int likeness, finalized;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  CHECK(take_roll(session) == 3);
  MPI_Session_finalize(&session);

  MPI_Init(NULL, NULL);
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Comm comm = everyone_in(session);
  MPI_Comm_compare(comm, MPI_COMM_WORLD, &likeness);
  CHECK(likeness == MPI_CONGRUENT);
  MPI_Finalize();

  MPI_Finalized(&finalized);
  CHECK(finalized && MPI_Barrier(comm) == MPI_SUCCESS);
  MPI_Comm_free(&comm), MPI_Session_finalize(&session);

  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  CHECK(take_roll(session) == 3);
  return MPI_Session_finalize(&session);
}
