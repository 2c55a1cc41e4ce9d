/* ranks: 2; ft: ulfm */
/* A rank that only sends, and never has to wait, learns of a revocation too. */
#include "recovery.h"

int main(void) {
  int data[100] = {0}, error, *tolerates, is_set;
  start_tolerant();
  OK(MPI_Comm_get_attr(WORLD, MPIX_FT, &tolerates, &is_set));
  CHECK(is_set && *tolerates);
  for (int count = 1; count <= 100; count *= 100) {
    MPI_Comm comm = duplicate(WORLD);
    if (rank == 0) {
      for (int i = 0; !(error = MPI_Send(data, count, MPI_INT, 1, 0, comm)); i++)
        if (i % 32 == 0) usleep(100);
      CHECK_EQ(error, REVOKED);
    } else {
      OK(MPI_Recv(data, count, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE));
      OK(MPIX_Comm_revoke(comm));
    }
    meet();
    MPI_Comm_free(&comm);
  }
  return finish(0);
}
