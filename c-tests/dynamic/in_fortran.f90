! ranks: 1 2
! Spawn takes Fortran's padded strings, its arrays of them and its sentinels, and reads them only at the root.
include '../fortran/check.inc'

module classic
  implicit none
contains
  ! Returns the parent's side of an intercommunicator to one child without arguments.
  integer function spawn_plain(command) result(children)
    use mpi
    character(len=*), intent(in) :: command
    integer :: ierror
    call MPI_Comm_spawn(command, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE, ierror)
  end function
end module

program in_fortran
  use checks
  use classic
  use mpi_f08
  implicit none
  character(len=1000) :: self
  type(MPI_Comm) :: parent
  integer :: rank

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_get_parent(parent)
  call get_command_argument(0, self)
  if (parent == MPI_COMM_NULL) then
    call as_parent()
  else
    call as_child()
  end if
  call MPI_Finalize()
contains
  ! Sends its arguments, and connects to a port if the first says so.
  subroutine as_child()
    character(len=MPI_MAX_PORT_NAME) :: word
    character(len=40) :: words
    type(MPI_Comm) :: again
    integer :: i
    words = ''
    do i = 1, command_argument_count()
      call get_command_argument(i, word)
      words = trim(words)//'['//trim(word)//']'
    end do
    call MPI_Send(words, len(words), MPI_CHARACTER, 0, 0, parent)
    if (words == '[connect]') then
      call MPI_Recv(word, len(word), MPI_CHARACTER, 0, 0, parent, MPI_STATUS_IGNORE)
      call MPI_Comm_connect(word, MPI_INFO_NULL, 0, MPI_COMM_SELF, again)
      call MPI_Comm_disconnect(again)
    end if
    call MPI_Comm_disconnect(parent)
  end subroutine

  subroutine hear(children, expected)
    type(MPI_Comm), intent(in) :: children
    character(len=*), intent(in) :: expected(:)
    character(len=40) :: words
    integer :: i
    call MPI_Comm_remote_size(children, i)
    call check(i == size(expected), 'the number of children')
    do i = 1, merge(size(expected), 0, rank == 0)
      call MPI_Recv(words, len(words), MPI_CHARACTER, i - 1, 0, children, MPI_STATUS_IGNORE)
      call check(words == expected(i), 'the arguments are '//trim(words))
    end do
  end subroutine

  subroutine as_parent()
    character(len=8) :: lists(2, 3)
    character(len=MPI_MAX_PORT_NAME) :: port
    type(MPI_Comm) :: children, again
    integer :: codes(3), count

    children%MPI_VAL = spawn_plain('  '//self)
    call hear(children, [' '])
    call MPI_Comm_disconnect(children)

    lists(1, :) = [character(len=8) :: ' a b', 'c', '']
    lists(2, :) = [character(len=8) :: 'd', '', 'unread']
    codes = -1
    count = merge(2, huge(0), rank == 0)
    call MPI_Comm_spawn_multiple(count, [self, self], lists, [2, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, MPI_COMM_WORLD, &
                                 children, codes)
    call check(all(codes == MPI_SUCCESS), 'the codes')
    call hear(children, [character(len=8) :: '[a b][c]', '[a b][c]', '[d]'])
    call MPI_Comm_disconnect(children)

    call MPI_Comm_spawn_multiple(1, [self], MPI_ARGVS_NULL, [1], [MPI_INFO_NULL], 0, MPI_COMM_WORLD, children, codes)
    call hear(children, [' '])
    call MPI_Comm_disconnect(children)

    call MPI_Comm_spawn(self, ['connect', '       '], 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, codes)
    call hear(children, ['[connect]'])
    if (rank == 0) then
      call MPI_Open_port(MPI_INFO_NULL, port)
      call MPI_Send(port, len(port), MPI_CHARACTER, 0, 0, children)
      call MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, again)
      call MPI_Close_port(port)
      call MPI_Comm_disconnect(again)
    end if
    call MPI_Comm_disconnect(children)
  end subroutine
end program
