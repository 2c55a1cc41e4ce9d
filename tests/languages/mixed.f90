! Fortran's half of a program that shares handles, statuses and attributes with mixed.c.
include 'check.inc'

subroutine through_f08()
  use checks
  use mpi_f08
  implicit none
  type(MPI_Status) :: status
  logical, external :: c_reads_f08_status
  status%MPI_TAG = 21
  call check(c_reads_f08_status(status), 'a status of mpi_f08')
end subroutine

program mixed
  use checks
  use mpi
  implicit none
  integer(kind=MPI_ADDRESS_KIND) :: value, address
  integer :: comm, file, keys(3), status(MPI_STATUS_SIZE), narrow, copy, ierr
  logical :: flag
  logical, external :: c_reads_attributes, c_reads_status, c_ignores, c_closes

  ! C starts MPI, and makes a communicator, a key and an attribute.
  call c_starts(comm, keys(1), address)
  call MPI_Comm_get_attr(comm, keys(1), value, flag, ierr)
  call check(flag .and. value == address, "C's pointer is an address")
  call MPI_Attr_get(comm, keys(1), narrow, flag, ierr)
  call check(narrow == transfer(address, narrow), 'or its low part')

  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, keys(2), 0_MPI_ADDRESS_KIND, ierr)
  call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, keys(3), 0, ierr)
  call MPI_Comm_set_attr(comm, keys(2), 2_MPI_ADDRESS_KIND**40, ierr)
  call MPI_Attr_put(comm, keys(3), -7, ierr)
  call MPI_Comm_dup(comm, copy, ierr)
  call check(c_reads_attributes(copy, keys), "C reads Fortran's integers through pointers")

  call MPI_Sendrecv_replace(keys, 3, MPI_INTEGER, 0, 20, 0, 20, comm, status, ierr)
  call check(c_reads_status(status), 'a status')
  call check(c_ignores(MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE), 'the ignored statuses')
  call through_f08()

  call MPI_File_open(MPI_COMM_WORLD, 'shared', MPI_MODE_CREATE + MPI_MODE_WRONLY + MPI_MODE_DELETE_ON_CLOSE, &
    MPI_INFO_NULL, file, ierr)
  call check(c_closes(file), "a file's handle")
  call MPI_Finalize(ierr)
  print '(a)', 'done'
end program
