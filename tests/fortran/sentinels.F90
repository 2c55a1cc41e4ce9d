! Checks that the library knows every sentinel of the binding that BINDING names: 77, 90 or 8. Needs two ranks.
subroutine sentinels() bind(C)
#if BINDING == 8
  use mpi_f08
#define HANDLE(kind) type(kind)
#define UNWRITTEN(status) (status%MPI_TAG == 0)
#elif BINDING == 90
  use mpi
#endif
  implicit none
#if BINDING == 77
  include 'mpif.h'
#endif
#if BINDING != 8
#define HANDLE(kind) integer
#define UNWRITTEN(status) all(status == 0)
#endif
  HANDLE(MPI_Comm) :: graph
  HANDLE(MPI_Datatype) :: absolute
  HANDLE(MPI_Request) :: requests(1)
  integer, volatile :: value(1)
  integer :: got(1), rank, incoming, outgoing, bytes, e
  integer(kind=MPI_ADDRESS_KIND) :: address(1)
  logical :: weighted
  real :: number(2, 2)

  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  value = 3
  call MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
  if (value(1) /= 6) error stop 'MPI_IN_PLACE'

  value = 10 + rank
  call MPI_Get_address(value, address(1), e)
  call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, e)
  call MPI_Type_commit(absolute, e)
  call MPI_Bcast(MPI_BOTTOM, 1, absolute, 1, MPI_COMM_WORLD, e)
  if (value(1) /= 11) error stop 'MPI_BOTTOM'

  call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0, e)
  call MPI_Bsend(value, 1, MPI_INTEGER, 0, 7, MPI_COMM_SELF, e)
  call MPI_Recv(got, 1, MPI_INTEGER, 0, 7, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
  if (.not. UNWRITTEN(MPI_STATUS_IGNORE)) error stop 'MPI_STATUS_IGNORE'
  call MPI_Irecv(got, 1, MPI_INTEGER, 0, 7, MPI_COMM_SELF, requests(1), e)
  call MPI_Bsend(value, 1, MPI_INTEGER, 0, 7, MPI_COMM_SELF, e)
  call MPI_Waitall(1, requests, MPI_STATUSES_IGNORE, e)
  if (any(transfer(MPI_STATUSES_IGNORE, [0]) /= 0)) error stop 'MPI_STATUSES_IGNORE'
  block
    use, intrinsic :: iso_c_binding, only: c_ptr
    type(c_ptr) :: detached
    call MPI_Buffer_detach(detached, bytes, e)
  end block

  call MPI_Dist_graph_create(MPI_COMM_SELF, 1, [0], [1], [0], MPI_UNWEIGHTED, MPI_INFO_NULL, .false., graph, e)
  call MPI_Dist_graph_neighbors_count(graph, incoming, outgoing, weighted, e)
  if (weighted) error stop 'MPI_UNWEIGHTED'
  call MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 0, got, MPI_WEIGHTS_EMPTY, 0, got, MPI_WEIGHTS_EMPTY, &
    MPI_INFO_NULL, .false., graph, e)
  call MPI_Dist_graph_neighbors_count(graph, incoming, outgoing, weighted, e)
  if (.not. weighted) error stop 'MPI_WEIGHTS_EMPTY'

  call MPI_Sizeof(number, bytes, e)
  if (bytes * 8 /= storage_size(number)) error stop 'MPI_Sizeof'
  if (MPI_Wtick() <= 0 .or. MPI_Wtick() >= 1) error stop 'MPI_Wtick'
end subroutine
