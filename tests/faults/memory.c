/* Under a limit on its memory, a program asks for more, which is an error, and then has messages kept when none is left. */
#include "p2p/common.h"

int main(void) {
  const MPI_Aint too_much = (MPI_Aint)1 << 30;
  void *memory;
  MPI_Win win;
  start(MPI_THREAD_SINGLE);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  CHECK_ERROR(MPI_Alloc_mem(too_much, MPI_INFO_NULL, &memory), MPI_ERR_NO_MEM);
  CHECK_ERROR(MPI_Win_allocate(rank ? too_much : 0, 1, MPI_INFO_NULL, WORLD, &memory, &win), MPI_ERR_NO_MEM);
  puts("both are refused");
  MPI_Barrier(WORLD);

  static char message[1000];
  while (rank == 0 && malloc(1 << 16)) continue;
  for (int sent = 0; rank == 0 && sent < 1000000; sent++) MPI_Send(message, sizeof message, MPI_CHAR, 0, 0, WORLD);
  return MPI_Finalize();
}
