! Makes calls from known procedures, one for each binding. A comment marks the line whose address the test looks up.
subroutine with_header()
  implicit none
  include 'mpif.h'
  integer :: ierror
  integer(MPI_ADDRESS_KIND) :: bound
  logical :: found
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, bound, found, ierror)
  if (.not. found .or. bound < 32767) error stop
end subroutine

! The handle of a file is converted by a call of its own, which must not take the caller's address.
subroutine with_module()
  use mpi
  implicit none
  integer :: file, ierror
  call MPI_File_open(MPI_COMM_WORLD, 'file', MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, file, ierror)
  call MPI_File_close(file, ierror)
  if (ierror /= MPI_SUCCESS) error stop
end subroutine

subroutine with_f08()
  use mpi_f08
  implicit none
  integer :: total
  call MPI_Allreduce(1, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD) ! marked MPI_Allreduce
  if (total /= 2) error stop
end subroutine

program calls
  use mpi_f08
  implicit none
  call MPI_Init()
  call with_header()
  call with_module()
  call with_f08()
  call MPI_Finalize()
end program
