/* ranks: 3 4; ft: ulfm */
/* A death ends the messages that need that rank, interrupts wildcard receives, and leaves all others alone. */
#include "recovery.h"

enum { LONG = 1 << 20, WILD = 1, NEVER };
static char out[LONG], in[LONG];

int main(void) {
  start_tolerant();
  MPI_Comm comm = duplicate(WORLD);
  MPI_Request named, sent, wildcard;
  MPI_Status status;
  int victim = size - 1, left = (rank + victim - 1) % victim, right = (rank + 1) % victim, value = -1, flag;
  OK(MPI_Irecv(in, LONG, MPI_CHAR, victim, 0, comm, &named));
  OK(MPI_Issend(out, LONG, MPI_CHAR, victim, NEVER, comm, &sent));
  OK(MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, WILD, comm, &wildcard));
  kill_rank(victim, 50);

  /* The bound only shows that no time-out is waited for. tests/recovery measures the time. */
  double began = MPI_Wtime();
  CHECK_ERROR(MPI_Recv(&flag, 1, MPI_INT, victim, 0, comm, MPI_STATUS_IGNORE), FAILED);
  CHECK(MPI_Wtime() - began < 5);
  CHECK_ERROR(MPI_Wait(&named, MPI_STATUS_IGNORE), FAILED);
  CHECK_ERROR(MPI_Wait(&sent, MPI_STATUS_IGNORE), FAILED);
  CHECK_EQ(group_from(MPIX_Comm_get_failed, comm), 1 << victim);

  /* Once the death is known, even a short send fails. A nonblocking call leaves that to its completion. */
  CHECK_ERROR(MPI_Send(out, 1, MPI_CHAR, victim, 0, comm), FAILED);
  CHECK_ERROR(MPI_Send(out, LONG, MPI_CHAR, victim, 0, comm), FAILED);
  CHECK_ERROR(MPI_Probe(victim, 0, comm, &status), FAILED);
  OK(MPI_Isend(out, 1, MPI_CHAR, victim, 0, comm, &sent));
  CHECK_ERROR(MPI_Wait(&sent, MPI_STATUS_IGNORE), FAILED);
  OK(MPI_Irecv(in, 1, MPI_CHAR, victim, 0, comm, &named));
  CHECK_ERROR(MPI_Waitall(1, &named, &status), MPI_ERR_IN_STATUS);
  CHECK_ERROR(status.MPI_ERROR, FAILED);

  CHECK_ERROR(MPI_Wait(&wildcard, &status), MPIX_ERR_PROC_FAILED_PENDING);
  CHECK_ERROR(MPI_Test(&wildcard, &flag, &status), MPIX_ERR_PROC_FAILED_PENDING);
  CHECK(wildcard != MPI_REQUEST_NULL);
  CHECK_ERROR(MPI_Recv(in, 1, MPI_CHAR, MPI_ANY_SOURCE, 0, comm, &status), FAILED);
  CHECK_ERROR(MPI_Probe(MPI_ANY_SOURCE, 0, comm, &status), FAILED);
  OK(MPIX_Comm_ack_failed(comm, 1, &flag));
  OK(MPI_Test(&wildcard, &flag, &status));
  CHECK(!flag);
  meet();
  OK(MPI_Send(&rank, 1, MPI_INT, right, WILD, comm));
  OK(MPI_Wait(&wildcard, &status));
  CHECK(value == left && status.MPI_SOURCE == left);

  for (int len = 1; len <= LONG; len *= 32) {
    unsigned char *bytes = patterned(len, rank);
    OK(MPI_Sendrecv_replace(bytes, len, MPI_BYTE, right, 0, MPI_ANY_SOURCE, 0, comm, &status));
    CHECK(has_pattern(bytes, len, left));
    free(bytes);
  }
  MPI_Comm_free(&comm);
  return finish(1);
}
