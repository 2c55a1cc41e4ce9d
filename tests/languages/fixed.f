C     mpif.h in fixed form, with buffers of two types in one file.
      PROGRAM FIXED
      IMPLICIT NONE
      INCLUDE 'mpif.h'
      INTEGER N, FIRST, SECOND, IERR
      REAL X(2)
      CALL MPI_INIT(IERR)
      N = MPI_AINT_DIFF(5_MPI_ADDRESS_KIND, 4_MPI_ADDRESS_KIND)
      X(1) = 1.5
      CALL MPI_ALLREDUCE(MPI_IN_PLACE, N, 1, MPI_INTEGER, MPI_SUM,
     &                   MPI_COMM_WORLD, IERR)
      CALL MPI_ALLREDUCE(MPI_IN_PLACE, X, 1, MPI_REAL, MPI_SUM,
     &                   MPI_COMM_WORLD, IERR)
      CALL MPI_F_SYNC_REG(X)
      CALL MPI_ADDRESS(X(1), FIRST, IERR)
      CALL MPI_ADDRESS(X(2), SECOND, IERR)
      PRINT '(I1, F4.1, I2)', N, X(1), SECOND - FIRST
      CALL MPI_FINALIZE(IERR)
      END
