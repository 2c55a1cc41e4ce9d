! ranks: 1 3
! The checks of classic.inc through the mpi module, and what that has besides mpif.h.
include 'check.inc'

module classic
  use checks
  use mpi
  implicit none
  include 'classic.inc'
end module

program use_mpi
  use, intrinsic :: iso_c_binding
  use classic
  implicit none
  type(c_ptr) :: memory
  integer, pointer :: numbers(:)
  integer :: bytes(3), error
  complex(kind=8) :: grid(2, 3)

  call begin()
  call MPI_Sizeof(grid, bytes(1), error)
  call MPI_Sizeof(1_2, bytes(2), error)
  call MPI_Sizeof([1.0], bytes(3), error)
  call check(all(bytes == [16, 2, 4]), 'MPI_Sizeof')
  call MPI_Alloc_mem(40_MPI_ADDRESS_KIND, MPI_INFO_NULL, memory, error)
  call c_f_pointer(memory, numbers, [10])
  numbers = rank
  call MPI_Bcast(buffer=numbers, count=10, datatype=MPI_INTEGER, root=last, comm=MPI_COMM_WORLD, ierror=error)
  call check(all(numbers == last), 'memory at a C pointer, and keywords')
  call check(MPI_Aint_diff(MPI_Aint_add(9_wide, 4_wide), 1_wide) == 12, 'the arithmetic of addresses')
  call MPI_F_sync_reg(numbers)
  call MPI_Free_mem(numbers, error)
  call check(error == MPI_SUCCESS, 'freeing that memory')
  call run_all()
end program
