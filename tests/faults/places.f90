! Three ranks wait for each other, each through another binding.
subroutine with_header(source)
  include 'mpif.h'
  integer :: source, value, error
  call MPI_Recv(value, 1, MPI_INTEGER, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error) ! header
end

subroutine with_module(source)
  use mpi
  integer :: source, value, error
  call MPI_Recv(value, 1, MPI_INTEGER, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error) ! module
end

program places
  use mpi_f08
  integer :: rank, value
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  if (rank == 0) call with_header(1)
  if (rank == 1) call with_module(2)
  if (rank == 2) call MPI_Recv(value, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) ! f08
  call MPI_Finalize()
end
