/* ranks: 3 5; ft: ulfm */
/* With a rank dead, every collective returns with no revocation, and fails where the result needs that rank. */
#include "recovery.h"

enum { LONG = 40000, VICTIM = 1 };
enum { ALLREDUCE, BARRIER, BCAST, SCATTER, ALLGATHER, ALLTOALL, REDUCE_SCATTER, IALLREDUCE, IBARRIER, DUP, SPLIT,
       GATHER, REDUCE, SCAN, EXSCAN, BCAST_FROM_SURVIVOR, CALLS };
static int out[8 * LONG], in[8 * LONG];

static int perform(int call, int n, MPI_Comm comm) {
  MPI_Request request;
  MPI_Comm made;
  switch (call) {
    case ALLREDUCE: return MPI_Allreduce(out, in, n, MPI_INT, MPI_SUM, comm);
    case BARRIER: return MPI_Barrier(comm);
    case BCAST: return MPI_Bcast(in, n, MPI_INT, VICTIM, comm);
    case SCATTER: return MPI_Scatter(out, n, MPI_INT, in, n, MPI_INT, VICTIM, comm);
    case ALLGATHER: return MPI_Allgather(out, n, MPI_INT, in, n, MPI_INT, comm);
    case ALLTOALL: return MPI_Alltoall(out, n, MPI_INT, in, n, MPI_INT, comm);
    case REDUCE_SCATTER: return MPI_Reduce_scatter_block(out, in, n, MPI_INT, MPI_SUM, comm);
    case IALLREDUCE: OK(MPI_Iallreduce(out, in, n, MPI_INT, MPI_SUM, comm, &request)); break;
    case IBARRIER: OK(MPI_Ibarrier(comm, &request)); break;
    case DUP: return MPI_Comm_dup(comm, &made) ?: MPI_Barrier(made);
    case SPLIT: return MPI_Comm_split(comm, 0, 0, &made);
    case GATHER: return MPI_Gather(out, n, MPI_INT, in, n, MPI_INT, 0, comm);
    case REDUCE: return MPI_Reduce(out, in, n, MPI_INT, MPI_SUM, 0, comm);
    case SCAN: return MPI_Scan(out, in, n, MPI_INT, MPI_SUM, comm);
    case EXSCAN: return MPI_Exscan(out, in, n, MPI_INT, MPI_SUM, comm);
    default: return MPI_Bcast(in, n, MPI_INT, 0, comm);
  }
  return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static int needs_victim(int call) {
  if (call == GATHER || call == REDUCE) return rank == 0;
  if (call == SCAN || call == EXSCAN) return rank > VICTIM;
  return call != BCAST_FROM_SURVIVOR;
}

int main(void) {
  MPI_Comm comms[2 * CALLS], others;
  start_tolerant();
  /* Every other communicator has been used before. The first call is under way when the rank dies. */
  for (int i = 0; i < 2 * CALLS; i++) {
    comms[i] = duplicate(WORLD);
    if ((i + i / 2) % 2 == 0) OK(MPI_Barrier(comms[i]));
  }
  OK(MPI_Comm_split(WORLD, rank == VICTIM, 0, &others));
  kill_rank(VICTIM, 50);
  for (int i = 0; i < 2 * CALLS; i++) {
    int call = i / 2, class = error_class(perform(call, i % 2 ? 1 : LONG, comms[i]));
    if (class != FAILED && (class != MPI_SUCCESS || needs_victim(call))) FAIL("case %d gave class %d", i, class);
    OK(MPI_Allreduce(&(int){1}, in, 1, MPI_INT, MPI_SUM, others));
    CHECK_EQ(in[0], size - 1);
    OK(MPI_Comm_free(&comms[i]));
  }
  MPI_Comm_free(&others);
  return finish(1);
}
