! ranks: 1 3; only: volley
! Array sections in mpi_f08 behave as if their elements had been copied together, in every kind of call.
include 'check.inc'

program sections
  use checks
  use mpi_f08
  implicit none
  integer, parameter :: wide = MPI_ADDRESS_KIND
  integer, asynchronous :: from(6, 5, 4), to(6, 5, 4)
  integer :: wanted(6, 5, 4), rank, ranks, left, right, i
  type(MPI_Request) :: requests(2)

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  call check(MPI_SUBARRAYS_SUPPORTED, 'the promise')
  call messages()
  call shapes()
  call collectives()
  call windows()
  call files()
  call refusals()
  call MPI_Finalize()
contains
  function array_of(owner)
    integer :: owner, array_of(6, 5, 4)
    array_of = reshape([(1000 * owner + i, i=1, 120)], [6, 5, 4])
  end function

  subroutine reset()
    from = array_of(rank)
    to = 0
    wanted = 0
  end subroutine

  subroutine messages()
    integer :: theirs(6, 5, 4), line(12), round
    type(MPI_Datatype) :: gappy
    theirs = array_of(left)
    call reset()
    call MPI_Irecv(to(1:3, 5:1:-3, ::2), 12, MPI_INTEGER, left, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(from(6:1:-2, 2, :), 12, MPI_INTEGER, right, 0, MPI_COMM_WORLD, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    wanted(1:3, 5:1:-3, ::2) = reshape(theirs(6:1:-2, 2, :), [3, 2, 2])
    call check(all(to == wanted), 'sections of different ranks and negative strides')

    call reset()
    call MPI_Type_vector(3, 2, 4, MPI_INTEGER, gappy)
    call MPI_Type_commit(gappy)
    call MPI_Recv_init(to(2, :, 1:3), 1, gappy, left, 1, MPI_COMM_WORLD, requests(1))
    call MPI_Send_init(from(::2, 1, :), 6, MPI_INTEGER, right, 1, MPI_COMM_WORLD, requests(2))
    call MPI_Type_free(gappy)
    do round = 1, 2
      from = from + 1
      call MPI_Startall(2, requests)
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
      line = reshape(theirs(::2, 1, :), [12]) + round
      wanted(2, :, 1:3) = reshape([line(1:2), 0, 0, line(3:4), 0, 0, line(5:6)], [5, 3], pad=[0])
      call check(all(to == wanted), 'a datatype with gaps, in part of a section, at each start')
    end do
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine

  subroutine shapes()
    integer(kind=2), allocatable, asynchronous :: deep(:, :, :, :, :, :, :, :, :, :, :, :, :, :, :)
    character(len=3), asynchronous :: words(4)
    integer(kind=2), allocatable :: flat(:)
    integer(kind=wide) :: first, same
    allocate (deep(3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3))
    deep = reshape([(int(modulo(i, 30011), 2), i=1, size(deep))], shape(deep))
    flat = pack(deep(::2, :, :, :, :, :, :, 2:1:-1, :, :, :, :, :, :, 3:1:-2), .true.)
    deep = 0
    call MPI_Irecv(deep(::2, :, :, :, :, :, :, 2:1:-1, :, :, :, :, :, :, 3:1:-2), size(flat), MPI_INTEGER2, left, 2, &
      MPI_COMM_WORLD, requests(1))
    call MPI_Send(flat, size(flat), MPI_INTEGER2, right, 2, MPI_COMM_WORLD)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call check(all(pack(deep(::2, :, :, :, :, :, :, 2:1:-1, :, :, :, :, :, :, 3:1:-2), .true.) == flat), 'rank 15')

    words = '...'
    call MPI_Irecv(words(::2), 5, MPI_CHARACTER, 0, 3, MPI_COMM_SELF, requests(1))
    call MPI_Send('hello', 5, MPI_CHARACTER, 0, 3, MPI_COMM_SELF)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call check(all(words == ['hel', '...', 'lo.', '...']), 'a message that ends within an element')

    call MPI_Bcast(to(::2, 3:2, :), 0, MPI_INTEGER, 0, MPI_COMM_WORLD)
    call MPI_Get_address(to(5:1:-2, 2, 2), first)
    call MPI_Get_address(to(5, 2, 2), same)
    call check(first == same, "a section's address is its first element's")
  end subroutine

  subroutine collectives()
    integer :: theirs(6, 5, 4), owner, position, packed(20)
    call reset()
    call MPI_Iallreduce(from(::2, :, 1), to(2, :, 2:4), 15, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    theirs = array_of(ranks - 1)
    wanted(2, :, 2:4) = reshape(theirs(::2, :, 1), [5, 3])
    call check(all(to == wanted), 'a reduction between sections of different shapes')

    call reset()
    call MPI_Iallgather(from(1, :, 1), 5, MPI_INTEGER, to(3, :, :), 5, MPI_INTEGER, MPI_COMM_WORLD, requests(1))
    call MPI_Iallgatherv(from(1, 1, :), 4, MPI_INTEGER, to(4, :, :), [(4, i=1, ranks)], &
      [(5 * (ranks - i) + 1, i=1, ranks)], MPI_INTEGER, MPI_COMM_WORLD, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    do owner = 0, ranks - 1
      theirs = array_of(owner)
      wanted(3, :, owner + 1) = theirs(1, :, 1)
      wanted(4, 2:, ranks - owner) = theirs(1, 1, :)
    end do
    call check(all(to == wanted), 'blocks and displacements count within the section')

    position = 0
    packed = 0
    call MPI_Pack(from(2, :, 2), 5, MPI_INTEGER, packed(::2), 40, position, MPI_COMM_SELF)
    call check(all(packed(1:9:2) == from(2, :, 2)) .and. all(packed(2::2) == 0), 'packing into a section')
  end subroutine

  subroutine windows()
    integer, asynchronous :: cells(5)
    type(MPI_Win) :: win
    call reset()
    cells = 1
    call MPI_Win_create(cells, 20_wide, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_fence(0, win)
    call MPI_Accumulate(from(3, :, 3), 5, MPI_INTEGER, right, 0_wide, 5, MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    call MPI_Get(to(6, 5:1:-1, 1), 5, MPI_INTEGER, right, 0_wide, 5, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    wanted(6, 5:1:-1, 1) = from(3, :, 3) + 1
    call check(all(to == wanted), 'one-sided calls')
    call MPI_Win_free(win)
  end subroutine

  subroutine files()
    type(MPI_File) :: file
    integer(kind=MPI_OFFSET_KIND) :: offset
    call reset()
    offset = 80 * rank
    call MPI_File_open(MPI_COMM_WORLD, 'plane', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
      MPI_INFO_NULL, file)
    call MPI_File_write_at_all(file, offset, from(2, :, :), 20, MPI_INTEGER, MPI_STATUS_IGNORE)
    call MPI_File_iread_at(file, offset, to(5, :, :), 20, MPI_INTEGER, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    wanted(5, :, :) = from(2, :, :)
    call check(all(to == wanted), 'a file')
    call MPI_File_close(file)
  end subroutine

  subroutine refused(code, wanted, words)
    integer :: code, wanted, class, length
    character(len=*) :: words
    character(len=MPI_MAX_ERROR_STRING) :: message
    call MPI_Error_class(code, class)
    call MPI_Error_string(code, message, length)
    call check(class == wanted .and. index(message, words) > 0, words // ' in: ' // trim(message))
  end subroutine

  subroutine refusals()
    integer :: code
    type(MPI_Win) :: win
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
    call MPI_Irecv(to(::2, 1, 1), 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1), code)
    call refused(code, MPI_ERR_BUFFER, 'buf is an array section of 12 bytes')
    call MPI_Gatherv(rank, 1, MPI_INTEGER, to(::2, 1, 1), [1], [-1], MPI_INTEGER, 0, MPI_COMM_SELF, code)
    call refused(code, MPI_ERR_BUFFER, 'need bytes -4 to -1')
    call MPI_Buffer_attach(to(::2, :, :), 240, code)
    call refused(code, MPI_ERR_BUFFER, 'an array section with gaps')
    call MPI_Win_create(to(::2, :, :), 240_wide, 4, MPI_INFO_NULL, MPI_COMM_SELF, win, code)
    call refused(code, MPI_ERR_BASE, 'an array section with gaps')
  end subroutine
end program
