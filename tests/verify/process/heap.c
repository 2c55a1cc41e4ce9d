/* heap [COUNT]: receives into ten integers, with that count. It fails if a child would get the checker's preload. */
#include <mpi.h>
#include <stdlib.h>

#ifdef OWN_ALLOCATOR
/* Its blocks have room for more than was asked for. */
void *__libc_malloc(size_t);
void *malloc(size_t size) { return __libc_malloc(size + 4096); }
#endif

int main(int argc, char **argv) {
  int sent[10] = {0}, *data = malloc(sizeof sent);
  MPI_Init(&argc, &argv);
  MPI_Sendrecv(sent, 10, MPI_INT, 0, 0, data, atoi(argv[1]), MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE); /* receives */
  free(data);
  MPI_Finalize();
  return system("! grep -q blocks.so /proc/self/maps") != 0;
}
