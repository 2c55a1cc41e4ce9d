! only: volley
! Profiling by the standard's specific names, and the corners in which Fortran libraries differ.
include 'check.inc'

module counted
  integer :: barriers = 0
end module

subroutine MPI_Barrier_f08(comm, ierror)
  use counted
  use mpi_f08, only: MPI_Comm, PMPI_Barrier
  type(MPI_Comm), intent(in) :: comm
  integer, optional, intent(out) :: ierror
  barriers = barriers + 1
  call PMPI_Barrier(comm, ierror)
end subroutine

module procedures
  use, intrinsic :: iso_c_binding
  use checks
  use mpi_f08
  implicit none
  integer(kind=MPI_ADDRESS_KIND) :: last_state = 0
contains
  subroutine note_state(datatype, key, value, state, code)
    type(MPI_Datatype) :: datatype
    integer :: key, code
    integer(kind=MPI_ADDRESS_KIND) :: value, state
    last_state = state
    code = MPI_SUCCESS
  end subroutine

  subroutine add(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer(kind=MPI_COUNT_KIND) :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: terms(:), sums(:)
    call c_f_pointer(invec, terms, [len])
    call c_f_pointer(inoutvec, sums, [len])
    sums = sums + terms
  end subroutine
end module

program particulars
  use counted
  use procedures
  implicit none
  type(MPI_Status) :: status
  type(MPI_Session) :: session
  type(MPI_Info) :: info
  type(MPI_Op) :: op
  type(MPI_Request) :: requests(2) = MPI_REQUEST_NULL
  type(c_ptr) :: detached
  character(len=40) :: text
  integer :: integers(MPI_STATUS_SIZE), key, length, sums(4)
  integer(kind=MPI_ADDRESS_KIND) :: state
  integer, target :: room(200)
  logical :: flag

  call MPI_Init()
  call MPI_Barrier(MPI_COMM_WORLD)
  call check(barriers == 1, 'a profiler')

  call MPI_Ibarrier(MPI_COMM_SELF, requests(2))
  call MPI_Waitany(2, requests, length, status)
  call check(length == 2, 'an index counts from 1')
  call MPI_Testany(2, requests, length, flag, status)
  call check(length == MPI_UNDEFINED, 'but MPI_UNDEFINED is no index')

  integers = 0
  integers(MPI_TAG) = 12
  call MPI_Status_f2f08(integers, status)
  status%MPI_SOURCE = status%MPI_TAG + 1
  call MPI_Status_f082f(status, integers)
  call check(integers(MPI_SOURCE) == 13, 'converted statuses')

  state = 5
  call MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, note_state, key, state)
  state = 6
  call MPI_Type_set_attr(MPI_REAL, key, state)
  call MPI_Type_delete_attr(MPI_REAL, key)
  call check(last_state == 5, 'a key keeps the value of its extra state')

  sums = 1
  call MPI_Op_create_c(add, .true., op)
  call MPI_Reduce_local([1, 2], sums(::2), 2_MPI_COUNT_KIND, MPI_INTEGER, op)
  call check(all(sums == [2, 1, 3, 1]), 'an operator with a large count, on a section')

  call MPI_Buffer_attach(room, 800)
  call MPI_Buffer_detach(detached, length)
  call check(c_associated(detached, c_loc(room)), "a detached buffer's address")
  call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0)
  call MPI_Buffer_detach(detached, length)
  call check(transfer(detached, state) == loc(MPI_BUFFER_AUTOMATIC), 'MPI_BUFFER_AUTOMATIC comes back')

  call MPI_Comm_set_name(MPI_COMM_SELF, '  indented')
  text = repeat('#', len(text))
  call MPI_Comm_get_name(MPI_COMM_SELF, text(:6), length)
  call check(text(:7) == '  inde#', 'a name keeps its first blanks, and stops where its variable does')
  call MPI_Info_get(MPI_INFO_ENV, 'no such key', len(text), text, flag)
  call check(.not. flag .and. text(7:7) == '#', 'a missing value leaves its variable alone')

  call MPI_Info_create(info)
  call MPI_Info_set(info, 'colour', 'dark red')
  length = 4
  call MPI_Info_get_string(info, 'colour', length, text(:6), flag)
  call check(text(:6) == 'dark' .and. length == 8, 'a value that is cut')

  call MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, session)
  length = 0
  call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, length, text)
  call check(length == len('mpi://WORLD') .and. text(7:7) == '#', "a process set's length has no terminator")
  call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, length, text)
  call check(text == 'mpi://WORLD', "a process set's name")
  call MPI_Session_finalize(session)
  call MPI_Finalize()
end program
