program late
  use mpi_f08
  integer :: rank
  integer, pointer :: nowhere => null()
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  if (rank == 1) call sleep(1)
#ifdef CRASH
  if (rank == 1) nowhere = 1
#endif
  call MPI_Barrier(MPI_COMM_WORLD) ! late
  call MPI_Finalize()
end program
