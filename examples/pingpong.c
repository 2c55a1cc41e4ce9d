/* Two ranks bounce messages of growing size, and print the one-way latency and the bandwidth.
 *
 *     mpicc -O2 pingpong.c -o pingpong && mpiexec -n 2 --bind-to core ./pingpong
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { LARGEST = 8 << 20 };
static const double LEAST_SECONDS = 0.05;

static char out[LARGEST], in[LARGEST];

/* The seconds that the slower rank took. */
static double bounce(int rank, int bytes, long rounds) {
  int peer = 1 - rank;
  double seconds = -MPI_Wtime(), peers_seconds;
  for (long round = 0; round < rounds; round++) {
    if (rank == 0) MPI_Send(out, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    MPI_Recv(in, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(out, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
  }
  seconds += MPI_Wtime();
  MPI_Sendrecv(&seconds, 1, MPI_DOUBLE, peer, 1, &peers_seconds, 1, MPI_DOUBLE, peer, 1, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  return seconds > peers_seconds ? seconds : peers_seconds;
}

int main(int argc, char **argv) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int rank, size, length;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size != 2) {
    if (rank == 0) fprintf(stderr, "pingpong needs 2 ranks, not %d\n", size);
    MPI_Finalize();
    return EXIT_FAILURE;
  }

  MPI_Get_library_version(version, &length);
  if (rank == 0) printf("%s\n%10s %14s %18s\n", version, "bytes", "latency (us)", "bandwidth (MB/s)");
  for (int at = 0; at < LARGEST; at++) out[at] = (char)at;
  for (int bytes = 8; bytes <= LARGEST; bytes *= 4) {
    long rounds = 2;
    double seconds;
    while ((seconds = bounce(rank, bytes, rounds)) < LEAST_SECONDS) rounds *= 2;
    double microseconds = seconds / (2.0 * rounds) * 1e6;
    if (rank == 0) printf("%10d %14.3f %18.0f\n", bytes, microseconds, bytes / microseconds);
  }
  MPI_Finalize();
  return EXIT_SUCCESS;
}
