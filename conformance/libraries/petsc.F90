! PETSc's modules pass on the names of the mpi module that they were built with.
#include <petsc/finclude/petscvec.h>
program norm_of_ones
  use petscvec
  use mpi
  implicit none
  Vec :: ones
  PetscReal :: norm
  PetscErrorCode :: e
  integer :: rank, ranks, status(MPI_STATUS_SIZE)
  call PetscInitialize(e)
  call MPI_Comm_rank(PETSC_COMM_WORLD, rank, e)
  ranks = 1
  call MPI_Allreduce(MPI_IN_PLACE, ranks, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
  call MPI_Sendrecv_replace(ranks, 1, MPI_INTEGER, 0, 5, 0, 5, MPI_COMM_SELF, status, e)
  call VecCreateMPI(MPI_COMM_WORLD, 9, PETSC_DECIDE, ones, e)
  call VecSet(ones, 1d0, e)
  call VecNorm(ones, NORM_2, norm, e)
  if (rank == 0) print *, ranks, status(MPI_TAG), norm
  call PetscFinalize(e)
end program
