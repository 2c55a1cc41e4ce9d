! ranks: 3; ft: ulfm; only: volley
! Fortran has the calls of fault tolerance, also in the module where Open MPI has them.
include '../fortran/check.inc'

program in_fortran
  use checks
  use mpi_f08_ext
  use mpi_f08
  implicit none
  type(MPI_Comm) :: survivors
  type(MPI_Request) :: request
  integer :: rank, flag, code, class, count
  logical :: revoked

  call MPI_Init()
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  flag = 8 + rank
  call MPIX_Comm_iagree(MPI_COMM_WORLD, flag, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call check(flag == 8, 'the agreed flag')
  if (rank == 2) call kill(getpid(), 9)

  call MPI_Recv(flag, 1, MPI_INTEGER, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, code)
  call MPI_Error_class(code, class)
  call check(class == MPIX_ERR_PROC_FAILED, 'the class of the failure')
  call MPIX_Comm_ack_failed(MPI_COMM_WORLD, 3, count)
  call check(count == 1, 'the acknowledged failures')
  call MPIX_Comm_agree(MPI_COMM_WORLD, flag, code)
  call check(code == MPI_SUCCESS, 'an agreement after that')

  call MPIX_Comm_revoke(MPI_COMM_WORLD)
  call MPIX_Comm_is_revoked(MPI_COMM_WORLD, revoked)
  call check(revoked, 'the revocation')
  call MPIX_Comm_ishrink(MPI_COMM_WORLD, survivors, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call MPI_Allreduce(1, count, 1, MPI_INTEGER, MPI_SUM, survivors)
  call check(count == 2, 'the survivors')
  call MPI_Finalize()
  if (rank == 0) print '(a)', 'the survivors passed'
end program
