// Waits through MPICH's C++ binding, most of which is inlined from its header.
#include <mpi.h>

int main() {
  MPI::Init();
  MPI::COMM_WORLD.Recv(nullptr, 0, MPI::INT, 0, 0); // binding
  MPI::Finalize();
}
