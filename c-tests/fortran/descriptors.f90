! ranks: 2; only: volley
! In mpi_f08 a call touches the elements of its buffer and nothing between them, however gfortran describes the array.
include 'check.inc'

program descriptors
  use checks
  use mpi_f08
  implicit none
  integer, parameter :: wide = MPI_ADDRESS_KIND
  type pair
    integer :: a, b
  end type
  type, extends(pair) :: triple
    integer :: c
  end type
  type particle
    integer :: id
    type(pair) :: cell
    integer(kind=2) :: mark(2)
  end type
  type(particle), target :: particles(4)
  character(len=5), target :: words(4)
  type(triple) :: triples(4)
  integer :: rank, other, i, numbers(8)

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  other = 1 - rank
  call pointers()
  numbers = 10 * rank
  call unlimited(numbers(::2), [10, 0, 10, 0, 10, 0, 10, 0])
  numbers = 10 * rank
  call unlimited(numbers(:4), [10, 10, 10, 10, 0, 0, 0, 0])
  call extended(triples)
  call assumed_size(numbers)
  call nobody()
  call MPI_Finalize()
contains
  subroutine reset()
    particles = [(particle(10 * rank + i, pair(rank, rank), -1_2), i=1, 4)]
  end subroutine

  subroutine expect(ids, what)
    integer :: ids(4)
    character(len=*) :: what
    call check(all(particles%id == ids) .and. all(particles%cell%a == rank) .and. all(particles%mark(2) == -1), what)
    call reset()
  end subroutine

  subroutine pointers()
    integer, pointer :: ids(:)
    type(pair), pointer :: cells(:)
    character(len=2), pointer :: middles(:)
    ids => particles%id
    cells => particles%cell
    middles => words(:)(2:3)
    call component(ids)
    ids => particles(4:1:-1)%id
    call others(ids, cells, middles)
  end subroutine

  ! gfortran passes a pointer on without a copy only if it is a dummy argument.
  subroutine component(ids)
    integer, pointer, asynchronous :: ids(:)
    integer, asynchronous :: exposed(4)
    type(MPI_Request) :: request
    type(MPI_Win) :: win
    type(MPI_File) :: file
    call reset()
    call MPI_Bcast(ids, 4, MPI_INTEGER, 1, MPI_COMM_WORLD)
    call expect([11, 12, 13, 14], 'a broadcast')
    call MPI_Iallreduce(MPI_IN_PLACE, ids(::2), 2, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call expect([12, 10 * rank + 2, 16, 10 * rank + 4], 'a nonblocking reduction')
    call MPI_Recv_init(ids, 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, request)
    call MPI_Start(request)
    call MPI_Send([5, 6, 7, 8], 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call MPI_Request_free(request)
    call expect([5, 6, 7, 8], 'a persistent receive')

    exposed = [4, 3, 2, 1]
    call MPI_Win_create(exposed, 16_wide, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_fence(0, win)
    call MPI_Get(ids, 4, MPI_INTEGER, other, 0_wide, 4, MPI_INTEGER, win)
    call MPI_Put(ids(3:2), 4, MPI_INTEGER, MPI_PROC_NULL, 0_wide, 4, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    call MPI_Win_free(win)
    call expect([4, 3, 2, 1], 'a get')

    call MPI_File_open(MPI_COMM_SELF, 'ids' // achar(48 + rank), MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
    call MPI_File_write(file, ids, 4, MPI_INTEGER, MPI_STATUS_IGNORE)
    ids = 0
    call MPI_File_read_at(file, 0_MPI_OFFSET_KIND, ids, 4, MPI_INTEGER, MPI_STATUS_IGNORE)
    call MPI_File_close(file)
    call expect(10 * rank + [1, 2, 3, 4], 'a file')
  end subroutine

  subroutine others(backwards, cells, middles)
    integer, pointer :: backwards(:)
    type(pair), pointer :: cells(:)
    character(len=2), pointer :: middles(:)
    call MPI_Sendrecv([5, 6, 7, 8], 4, MPI_INTEGER, 0, 0, backwards, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call expect([8, 7, 6, 5], 'a negative stride')
    call MPI_Bcast(cells, 8, MPI_INTEGER, 1, MPI_COMM_WORLD)
    call check(all(particles%cell%b == 1) .and. all(particles%id == 10 * rank + [1, 2, 3, 4]), 'a derived component')
    words = merge('abcde', '.....', rank == 1)
    call MPI_Bcast(middles, 8, MPI_CHARACTER, 1, MPI_COMM_WORLD)
    call check(rank == 1 .or. all(words == '.bc..'), 'substrings')
  end subroutine

  subroutine unlimited(array, wanted)
    class(*) :: array(:)
    integer :: wanted(8), bytes
    call MPI_Bcast(array, 4, MPI_INTEGER, 1, MPI_COMM_WORLD)
    call MPI_Sizeof(array, bytes)
    call check(bytes == 4 .and. (rank == 1 .or. all(numbers == wanted)), 'class(*)')
  end subroutine

  subroutine extended(array)
    class(pair) :: array(:)
    type(MPI_Datatype) :: three
    triples = triple(rank, rank, rank)
    call MPI_Bcast(array, 48, MPI_BYTE, 1, MPI_COMM_WORLD)
    call check(all(triples%a == 1 .and. triples%c == 1), 'an extended type, as bytes')
    triples = triple(rank, rank, rank)
    call MPI_Type_contiguous(3, MPI_INTEGER, three)
    call MPI_Type_commit(three)
    call MPI_Bcast(array, 2, three, 1, MPI_COMM_WORLD)
    call check(all(triples%c == [1, 1, rank, rank]), 'an extended type, with its own datatype')
  end subroutine

  subroutine assumed_size(array)
    integer :: array(2, *)
    numbers = rank
    call MPI_Bcast(array, 6, MPI_INTEGER, 1, MPI_COMM_WORLD)
    call check(all(numbers == [1, 1, 1, 1, 1, 1, rank, rank]), 'an assumed size')
  end subroutine

  subroutine nobody()
    integer :: grid(3, 4)
    integer, allocatable :: never(:, :)
    type(MPI_Request) :: request
    type(MPI_Message) :: message
    call MPI_Sendrecv(grid(1:0, :), 4, MPI_INTEGER, MPI_PROC_NULL, 0, grid(1, :2), 4, MPI_INTEGER, MPI_PROC_NULL, 0, &
      MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call MPI_Mprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, message, MPI_STATUS_IGNORE)
    call MPI_Mrecv(grid(1:0, :), 4, MPI_INTEGER, message, MPI_STATUS_IGNORE)
    call MPI_Precv_init(grid(1:0, :), 2, 2_MPI_COUNT_KIND, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &
      MPI_INFO_NULL, request)
    call MPI_Request_free(request)
    if (rank == 0) allocate (never(1, 2))
    call MPI_Gather(rank, 1, MPI_INTEGER, never, 1, MPI_INTEGER, 0, MPI_COMM_WORLD)
    if (rank == 0) call check(all(never(1, :) == [0, 1]), 'an array that only the root has allocated')
  end subroutine
end program
