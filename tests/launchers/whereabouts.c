/* Prints each rank's MPI_APPNUM, and how many ranks share its memory. For up to 16 ranks. */
#include <mpi.h>
#include <stdio.h>

static void print_each(const char *label, int value) {
  int rank, size, values[16];
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Gather(&value, 1, MPI_INT, values, 1, MPI_INT, 0, MPI_COMM_WORLD);
  for (int index = 0; rank == 0 && index < size; index++) printf("%s %d", index == 0 ? label : "", values[index]);
}

int main(int argc, char **argv) {
  int *appnum, found, neighbours;
  MPI_Comm node;
  MPI_Init(&argc, &argv);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &found);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_size(node, &neighbours);
  print_each("programs", found ? *appnum : -1);
  print_each(", neighbours", neighbours);
  MPI_Comm_free(&node);
  return MPI_Finalize();
}
