/* ranks: 3; ft: ulfm; only: volley */
/* A revocation or a death ends the calls that make something, in whichever step they wait, and a retry succeeds. */
#include "recovery.h"

enum { DUP_WITH_INFO, IDUP_WITH_INFO, GRAPH, FILE_OPEN, WINDOW, ACCEPT, CONNECT, SPAWN, CALLS };
enum { ABSENT = 2 };
static char port[MPI_MAX_PORT_NAME], *self;

static int construct(int call, MPI_Comm comm) {
  MPI_Info none = MPI_INFO_NULL;
  MPI_Comm made;
  MPI_Request request;
  switch (call) {
    case DUP_WITH_INFO: return MPI_Comm_dup_with_info(comm, none, &made);
    case IDUP_WITH_INFO: return MPI_Comm_idup_with_info(comm, none, &made, &request) ?: MPI_Wait(&request, MPI_STATUS_IGNORE);
    case GRAPH: return MPI_Dist_graph_create_adjacent(comm, 0, &rank, &rank, 0, &rank, &rank, none, 0, &made);
    case FILE_OPEN: return MPI_File_open(comm, self, MPI_MODE_RDONLY, none, &(MPI_File){MPI_FILE_NULL});
    case WINDOW: return MPI_Win_create_dynamic(none, comm, &(MPI_Win){MPI_WIN_NULL});
    case ACCEPT: return MPI_Comm_accept(port, none, 0, comm, &made);
    case CONNECT: return MPI_Comm_connect(port, none, 0, comm, &made);
    default: return MPI_Comm_spawn(self, MPI_ARGV_NULL, 2, none, 0, comm, &made, MPI_ERRCODES_IGNORE);
  }
}

/* Rank 0 comes late, so what it sends in a call that fails is not received there. */
static int from_group(MPI_Group group, int has_parent, MPI_Comm *made) {
  if (rank == 0) usleep(50000);
  if (has_parent) return MPI_Comm_create_group(WORLD, group, 7, made);
  return MPI_Comm_create_from_group(group, "again", MPI_INFO_NULL, MPI_ERRORS_RETURN, made);
}

int main(int argc, char **argv) {
  MPI_Comm comms[CALLS], made;
  MPI_Group all, survivors;
  (void)argc, self = argv[0];
  start_tolerant();
  MPI_Comm_get_parent(&made);
  if (made != MPI_COMM_NULL) MPI_Abort(WORLD, 1);
  OK(MPI_Open_port(MPI_INFO_NULL, port));

  for (int call = 0; call < CALLS; call++) {
    MPI_Comm comm = duplicate(WORLD);
    comms[call] = duplicate(WORLD);
    meet();
    if (rank == ABSENT) usleep(50000), MPIX_Comm_revoke(comm);
    else CHECK_EQ(construct(call, comm), REVOKED);
    OK(MPI_Comm_free(&comm));
  }

  /* The spawn is under way when the rank dies. Its processes must not make the job fail. */
  kill_rank(ABSENT, 50);
  for (int call = CALLS - 1; call >= 0; call--) {
    CHECK_EQ(construct(call, comms[call]), FAILED);
    OK(MPI_Comm_free(&comms[call]));
  }

  MPI_Comm_group(WORLD, &all);
  MPI_Group_excl(all, 1, (int[]){ABSENT}, &survivors);
  for (int has_parent = 0; has_parent < 2; has_parent++) {
    CHECK_EQ(from_group(all, has_parent, &made), FAILED);
    OK(from_group(survivors, has_parent, &made));
    OK(MPI_Barrier(made));
    MPI_Comm_free(&made);
  }
  return finish(1);
}
