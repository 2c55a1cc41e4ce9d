/* Two ranks to which something happens. `faults busy` exchanges messages and `faults idle` waits, for a minute each;
 * in `faults dead`, rank 1 is killed, and in `faults stopped` it is stopped for six seconds.
 * The file `running` appears once the ranks have heard from each other. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
  static int data[1 << 18];
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) fclose(fopen("running", "w"));
  if (rank == 1 && strcmp(argv[1], "idle") == 0) sleep(60);
  if (rank == 1 && strcmp(argv[1], "dead") == 0) sleep(1), raise(SIGKILL);
  int is_stopped = strcmp(argv[1], "stopped") == 0;
  if (rank == 1 && is_stopped) {
    if (fork() == 0) sleep(6), _exit(kill(getppid(), SIGCONT));
    raise(SIGSTOP);
  }
  for (double end = MPI_Wtime() + (is_stopped ? 1 : 60); !data[0];) {
    data[0] = MPI_Wtime() > end;
    MPI_Allreduce(MPI_IN_PLACE, data, 1 << 18, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
