! ranks: 1 3
! The procedures of mpi_f08 that take counts of MPI_COUNT_KIND.
include 'check.inc'

program large_counts
  use checks
  use mpi_f08
  implicit none
  integer, parameter :: wide = MPI_ADDRESS_KIND, long = MPI_COUNT_KIND
  integer, allocatable :: gathered(:)
  integer, asynchronous :: got(2)
  integer :: rank, ranks, each
  integer(kind=long) :: count
  type(MPI_Datatype) :: swapped
  type(MPI_Request) :: request
  type(MPI_Status) :: status

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call MPI_Type_create_struct(2_long, [1_long, 1_long], [4_long, 0_long], [MPI_INTEGER, MPI_INTEGER], swapped)
  call MPI_Type_commit(swapped)
  call MPI_Irecv(got, 1_long, swapped, MPI_ANY_SOURCE, 4, MPI_COMM_WORLD, request)
  call MPI_Send([rank, -1], 2_long, MPI_INTEGER, modulo(rank + 1, ranks), 4, MPI_COMM_WORLD)
  call MPI_Wait(request, status)
  call MPI_Get_count(status, MPI_BYTE, count)
  call check(all(got == [-1, modulo(rank - 1, ranks)]) .and. count == 8, 'a message')

  allocate (gathered(0:ranks - 1))
  gathered(rank) = rank
  call MPI_Allgatherv(MPI_IN_PLACE, 0_long, MPI_INTEGER, gathered, [(1_long, each=1, ranks)], &
    [(int(each, wide), each=0, ranks - 1)], MPI_INTEGER, MPI_COMM_WORLD)
  call check(all(gathered == [(each, each=0, ranks - 1)]), 'arrays of large counts')
  call MPI_Finalize()
end program
