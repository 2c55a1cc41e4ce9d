! Leaks a datatype, reads past an allocation, and with an argument crashes. MODULE is mpi or mpi_f08.
program lines
  use MODULE
  implicit none
#ifdef F08
  type(MPI_Datatype) :: pair
#else
  integer :: pair
#endif
  integer :: code, sums(11), grid(4, 4)
  integer, allocatable :: numbers(:)
  integer, pointer :: nowhere => null()
  call MPI_Init(code)
  allocate(numbers(10), source=0)
  grid = 0
  call MPI_Bcast(grid(2, :), 4, MPI_INTEGER, 0, MPI_COMM_WORLD, code)
  call MPI_Type_contiguous(2, MPI_INTEGER, pair, code) ! leaks
  call MPI_Allreduce(numbers, sums, 11, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, code) ! overruns
  if (command_argument_count() > 0) nowhere = 1 ! crashes
  call MPI_Finalize(code)
end program
