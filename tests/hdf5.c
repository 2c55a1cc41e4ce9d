/* With parallel HDF5, writes a chunked data set collectively, each rank a few columns in turn. With serial HDF5,
 * reads it back and checks every value. */
#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

enum { ROWS = 300, COLUMNS = 240, WIDTH = 3 };
static int values[ROWS * COLUMNS];

#ifdef H5_HAVE_PARALLEL
int main(void) {
  int rank, size;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  hid_t access = H5Pcreate(H5P_FILE_ACCESS), creation = H5Pcreate(H5P_DATASET_CREATE);
  hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
  H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
  H5Pset_chunk(creation, 2, (hsize_t[]){64, 50});
  H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE);

  hid_t file = H5Fcreate("grid.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);
  hid_t grid = H5Screate_simple(2, (hsize_t[]){ROWS, COLUMNS}, NULL);
  hid_t set = H5Dcreate(file, "grid", H5T_NATIVE_INT, grid, H5P_DEFAULT, creation, H5P_DEFAULT);
  hsize_t count = 0, start[] = {0, rank * WIDTH}, stride[] = {1, size * WIDTH}, block[] = {1, WIDTH};
  H5Sselect_hyperslab(grid, H5S_SELECT_SET, start, stride, (hsize_t[]){ROWS, COLUMNS / stride[1]}, block);
  for (int i = 0; i < ROWS * COLUMNS; i++)
    if (i / WIDTH % size == rank) values[count++] = i;
  CHECK(H5Dwrite(set, H5T_NATIVE_INT, H5Screate_simple(1, &count, NULL), grid, transfer, values) >= 0);

  H5D_mpio_actual_io_mode_t mode;
  CHECK(H5Pget_mpio_actual_io_mode(transfer, &mode) >= 0 && mode == H5D_MPIO_CHUNK_COLLECTIVE);
  CHECK(H5Dclose(set) >= 0 && H5Fclose(file) >= 0);
  return MPI_Finalize();
}
#else
int main(void) {
  hid_t set = H5Dopen(H5Fopen("grid.h5", H5F_ACC_RDONLY, H5P_DEFAULT), "grid", H5P_DEFAULT);
  CHECK(H5Dread(set, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
  for (int i = 0; i < ROWS * COLUMNS; i++) CHECK(values[i] == i);
  printf("%d values are right\n", ROWS * COLUMNS);
}
#endif
