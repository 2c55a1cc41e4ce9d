! Says which library it runs on and how many ranks have reached rank 0.
program hello
  use mpi_f08
  implicit none
  character(len=MPI_MAX_LIBRARY_VERSION_STRING) :: version
  integer :: rank, size, length, ranks

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, size)
  ranks = 1
  call MPI_Allreduce(MPI_IN_PLACE, ranks, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  call MPI_Get_library_version(version, length)
  if (rank == 0) print '(i0, " of ", i0, " ranks on ", a)', ranks, size, version(1:6)
  call MPI_Finalize()
end program
