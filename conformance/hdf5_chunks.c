/* Writes a chunked grid with parallel HDF5, collectively, each rank taking every size-th column.
 * Element i of the grid holds i. Prints the number of elements. */
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>

enum { ROWS = 300, COLUMNS_EACH = 50 };

static hid_t checked(hid_t result) {
  if (result < 0) MPI_Abort(MPI_COMM_WORLD, 1);
  return result;
}

int main(int argc, char **argv) {
  static int values[ROWS * COLUMNS_EACH];
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int i = 0; i < ROWS * COLUMNS_EACH; i++) values[i] = i * size + rank;

  hid_t access = H5Pcreate(H5P_FILE_ACCESS), layout = H5Pcreate(H5P_DATASET_CREATE);
  hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
  checked(H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL));
  checked(H5Pset_chunk(layout, 2, (hsize_t[]){64, 48}));
  checked(H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE));

  hsize_t mine[] = {ROWS, COLUMNS_EACH};
  hid_t memory = H5Screate_simple(2, mine, NULL);
  hid_t space = H5Screate_simple(2, (hsize_t[]){ROWS, COLUMNS_EACH * size}, NULL);
  hid_t file = checked(H5Fcreate(argv[1], H5F_ACC_TRUNC, H5P_DEFAULT, access));
  hid_t grid = checked(H5Dcreate(file, "grid", H5T_NATIVE_INT, space, H5P_DEFAULT, layout, H5P_DEFAULT));
  checked(H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){0, rank}, (hsize_t[]){1, size}, mine, NULL));
  checked(H5Dwrite(grid, H5T_NATIVE_INT, memory, space, transfer, values));

  H5D_mpio_actual_io_mode_t mode;
  checked(H5Pget_mpio_actual_io_mode(transfer, &mode));
  checked(H5Dclose(grid)), checked(H5Fclose(file)), checked(H5close());
  if (rank == 0) printf("%d\n", ROWS * COLUMNS_EACH * size);
  MPI_Finalize();
  return mode != H5D_MPIO_CHUNK_COLLECTIVE;
}
