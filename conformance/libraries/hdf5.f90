! Reads the data set of tests/hdf5.c on every rank.
program read_values
  use hdf5
  use mpi
  implicit none
  integer(hid_t) :: access, transfer, file, set
  integer :: values(240, 300), rank, total, e
  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call h5open_f(e)
  call h5pcreate_f(H5P_FILE_ACCESS_F, access, e)
  call h5pset_fapl_mpio_f(access, MPI_COMM_WORLD, MPI_INFO_NULL, e)
  call h5pcreate_f(H5P_DATASET_XFER_F, transfer, e)
  call h5pset_dxpl_mpio_f(transfer, H5FD_MPIO_COLLECTIVE_F, e)
  call h5fopen_f('grid.h5', H5F_ACC_RDONLY_F, file, e, access)
  call h5dopen_f(file, 'grid', set, e)
  call h5dread_f(set, H5T_NATIVE_INTEGER, values, int(shape(values), hsize_t), e, xfer_prp=transfer)
  if (e /= 0) error stop 'cannot read'
  call MPI_Reduce(sum(values(:, rank + 1)), total, 1, MPI_INTEGER, MPI_SUM, 0, MPI_COMM_WORLD, e)
  if (rank == 0) print *, total, values(240, 300)
  call h5dclose_f(set, e)
  call h5fclose_f(file, e)
  call h5close_f(e)
  call MPI_Finalize(e)
end program
