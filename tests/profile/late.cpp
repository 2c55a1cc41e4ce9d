#include <mpi.h>
#include <unistd.h>

namespace solver {
template <typename T> __attribute__((noinline)) void reduce(T &sum) {
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); // late
}
}

int main() {
  int rank;
  double sum = 1;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) sleep(1);
  solver::reduce(sum);
  return MPI_Finalize();
}
