! ranks: 1 3
! The checks of classic.inc through mpif.h, and the calls of MPI-1 that have left the standard.
include 'check.inc'

module classic
  use checks
  implicit none
  include 'mpif.h'
  include 'classic.inc'
end module

program mpif_h
  use classic
  implicit none
  integer :: pair, extent, lb, values(3) = [1, 2, 3], got(2), error

  call begin()
  call MPI_Type_struct(2, [1, 1], [8, 0], [MPI_INTEGER, MPI_INTEGER], pair, error)
  call MPI_Type_commit(pair, error)
  call MPI_Sendrecv(values, 1, pair, 0, 0, got, 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, error)
  call check(all(got == [3, 1]), 'displacements in default integers')
  call MPI_Type_hvector(2, 1, -8, MPI_INTEGER, pair, error)
  call MPI_Type_extent(pair, extent, error)
  call MPI_Type_lb(pair, lb, error)
  call check(extent == 12 .and. lb == -8, 'a negative stride in a default integer')
  call run_all()
end program
