! Ends the job with output in every kind of buffer, in the way that the argument names.
module ending
  use mpi_f08
  implicit none
contains
  integer function aborts()
    aborts = 0
    call MPI_Abort(MPI_COMM_WORLD, 3)
  end function
end module

program abort
  use ending
  implicit none
  interface
    subroutine buffer_in_c() bind(C)
    end subroutine
  end interface
  character(len=9) :: how, text
  integer :: unit

  call get_command_argument(1, how)
  call MPI_Init()
  call buffer_in_c()
  open (20, file='numbered.txt')
  open (newunit=unit, file='new.txt')
  write (text, '(a)') 'printed'
  print '(a)', trim(text)
  write (20, '(a)') 'numbered'
  write (unit, '(a)') 'new'
  select case (how)
  case ('call')
    unit = aborts()
  case ('print')
    print *, aborts()
  case ('error')
    call MPI_Send(unit, 1, MPI_INTEGER, 5, 0, MPI_COMM_WORLD)
  end select
end program
