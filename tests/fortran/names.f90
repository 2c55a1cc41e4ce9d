! A program may use the names that Volley's modules and mpif.h have inside, and the intrinsic ones that they call.
module mpi_shared
  use mpi
  implicit none
  integer :: same_comm = 1, other_comm = 2, c_ptr = 3
end module

subroutine modern()
  use mpi_f08
  implicit none
  integer :: array_ignore = 1, arrays_ignore = 2
  if (MPI_COMM_WORLD == MPI_COMM_SELF .or. array_ignore == arrays_ignore) error stop
end subroutine

subroutine classic(kind)
  implicit none
  include 'mpif.h'
  external MPI_Send
  integer :: kind, size, x, i, r
  character(len=3) :: words(2)
  call MPI_Sizeof(words, size, x)
  call MPI_Sizeof(1_8, i, r)
  if (size /= 3 .or. i /= kind) error stop
end subroutine

program names
  use mpi_shared
  call MPI_Init(i)
  call modern()
  call classic(8)
  call MPI_Finalize(i)
end program
