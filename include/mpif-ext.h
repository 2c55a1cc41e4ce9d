! Programs for Open MPI include this file for fault tolerance, whose
! constants are in Volley's mpif.h.
      INTEGER OMPI_HAVE_MPI_EXT_FTMPI
      PARAMETER (OMPI_HAVE_MPI_EXT_FTMPI=1)
