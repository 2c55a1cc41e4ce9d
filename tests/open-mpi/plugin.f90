! A plugin for tests/fortran/host.c that needs no more than Open MPI 4.1 has. Needs two ranks.
subroutine sentinels() bind(C)
  use mpi_f08
  implicit none
  type(MPI_Comm) :: copy
  integer :: value
  value = 3
  call MPI_Comm_dup(MPI_COMM_WORLD, copy)
  call MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INTEGER, MPI_SUM, copy)
  if (value /= 6 .or. copy == MPI_COMM_WORLD) error stop 'MPI_IN_PLACE'
end subroutine
