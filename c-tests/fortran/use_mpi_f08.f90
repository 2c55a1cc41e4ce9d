! ranks: 1 3
! The mpi_f08 module: typed handles and statuses, optional ierror, C pointers and callbacks.
include 'check.inc'

module modern
  use, intrinsic :: iso_c_binding
  use checks
  use mpi_f08
  implicit none
  integer, parameter :: wide = MPI_ADDRESS_KIND
  integer :: rank, ranks, left, right
  type(MPI_Comm) :: blamed
contains
  subroutine messages()
    integer, asynchronous :: got
    type(MPI_Request) :: requests(2)
    type(MPI_Status) :: status
    integer :: index, error, count
    logical :: flag
    requests(1) = MPI_REQUEST_NULL
    call MPI_Irecv(got, 1, MPI_INTEGER, MPI_ANY_SOURCE, 4, MPI_COMM_WORLD, requests(2))
    call MPI_Send(buf=rank, count=1, datatype=MPI_INTEGER, dest=right, tag=4, comm=MPI_COMM_WORLD, ierror=error)
    call MPI_Waitany(2, requests, index, status)
    call MPI_Get_count(status, MPI_BYTE, count)
    call check(error == MPI_SUCCESS .and. got == left .and. status%MPI_SOURCE == left .and. count == 4, 'a message')
    call check(requests(2) == MPI_REQUEST_NULL .and. MPI_SUM /= MPI_MAX, 'comparisons')
    call MPI_Testall(2, requests, flag, MPI_STATUSES_IGNORE)
    call MPI_Sendrecv_replace(got, 1, MPI_INTEGER, left, 5, right, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call check(flag .and. got == rank .and. MPI_STATUS_IGNORE%MPI_TAG == 0, 'ignored statuses')
  end subroutine

  subroutine buffers()
    integer :: gathered(0:ranks - 1), each, size
    integer :: room(200)
    integer, volatile :: value
    integer(kind=wide) :: address
    type(MPI_Datatype) :: datatype
    type(c_ptr) :: detached
    gathered(rank) = rank
    call MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_INTEGER, gathered, [(1, each=1, ranks)], [(each, each=0, ranks - 1)], &
      MPI_INTEGER, MPI_COMM_WORLD)
    call check(all(gathered == [(each, each=0, ranks - 1)]), 'in place')
    value = rank + 6
    call MPI_Get_address(value, address)
    call MPI_Type_create_struct(1, [1], [address], [MPI_INTEGER], datatype)
    call MPI_Type_commit(datatype)
    call MPI_Bcast(MPI_BOTTOM, 1, datatype, 0, MPI_COMM_WORLD)
    call check(value == 6, 'MPI_BOTTOM')
    call MPI_Type_free(datatype)
    call MPI_Sizeof(1.0d0, size)
    call MPI_Type_match_size(MPI_TYPECLASS_REAL, size, datatype)
    call MPI_Type_size(datatype, size)
    call check(size == 8, 'MPI_Sizeof')
    call MPI_Buffer_attach(room, 800)
    call MPI_Buffer_detach(detached, size)
    call check(size == 800, 'a detached buffer')
  end subroutine

  subroutine multiply(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: factors(:), products(:)
    call check(datatype == MPI_INTEGER, "an operator's datatype")
    call c_f_pointer(invec, factors, [len])
    call c_f_pointer(inoutvec, products, [len])
    products = factors * products
  end subroutine

  subroutine note_error(comm, code)
    type(MPI_Comm) :: comm
    integer :: code
    if (code == MPI_ERR_OTHER) blamed = comm
  end subroutine

  subroutine callbacks()
    type(MPI_Op) :: op
    type(MPI_Errhandler) :: handler
    type(MPI_Comm) :: comm, graph
    character(len=MPI_MAX_OBJECT_NAME) :: name
    integer(kind=wide) :: value
    integer :: products(2), key, length, incoming, outgoing
    logical :: flag
    call MPI_Op_create(multiply, .true., op)
    call MPI_Allreduce([2, 3], products, 2, MPI_INTEGER, op, MPI_COMM_WORLD)
    call check(all(products == [2, 3]**ranks), 'an operator')
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_wide)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, -2_wide**35)
    call MPI_Comm_dup(MPI_COMM_WORLD, comm)
    call MPI_Comm_get_attr(comm, key, value, flag)
    call check(flag .and. value == -2_wide**35, 'an attribute')
    call MPI_Comm_create_errhandler(note_error, handler)
    call MPI_Comm_set_errhandler(comm, handler)
    call MPI_Comm_call_errhandler(comm, MPI_ERR_OTHER)
    call check(blamed == comm, 'an error handler')
    call MPI_Comm_set_name(comm, 'copy  ')
    call MPI_Comm_get_name(comm, name, length)
    call check(name == 'copy' .and. length == 4, 'strings, with no ierror before their lengths')
    call MPI_Dist_graph_create_adjacent(comm, 1, [left], MPI_UNWEIGHTED, 1, [right], MPI_UNWEIGHTED, MPI_INFO_NULL, &
      .false., graph)
    call MPI_Dist_graph_neighbors_count(graph, incoming, outgoing, flag)
    call check(outgoing == 1 .and. .not. flag, 'MPI_UNWEIGHTED')
  end subroutine

  subroutine windows()
    type(MPI_Win) :: win
    type(c_ptr) :: base
    integer, pointer, asynchronous :: cell
    call MPI_Win_allocate(4_wide, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, win)
    call c_f_pointer(base, cell)
    call MPI_Win_fence(0, win)
    call MPI_Put(rank, 1, MPI_INTEGER, right, 0_wide, 1, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    call check(cell == left, 'a window at a C pointer')
    call MPI_Win_free(win)
  end subroutine
end module

program use_mpi_f08
  use modern
  implicit none
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call PMPI_Comm_size(MPI_COMM_WORLD, ranks)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  call messages()
  call buffers()
  call callbacks()
  call windows()
  call MPI_Finalize()
end program
