! The procedures of both modules that have no C function.
  interface MPI_Sizeof
    subroutine MPI_Sizeof_f08ts(x, size, ierror)
      type(*), dimension(..), intent(in) :: x
      integer, intent(out) :: size
      integer, optional, intent(out) :: ierror
    end subroutine
  end interface
  procedure(MPI_Sizeof_f08ts) :: PMPI_Sizeof_f08ts
  interface PMPI_Sizeof
    procedure PMPI_Sizeof_f08ts
  end interface

  interface MPI_F_sync_reg
    subroutine MPI_F_sync_reg_f08ts(buf)
      type(*), dimension(..), asynchronous, target :: buf
    end subroutine
  end interface
  procedure(MPI_F_sync_reg_f08ts) :: PMPI_F_sync_reg_f08ts
  interface PMPI_F_sync_reg
    procedure PMPI_F_sync_reg_f08ts
  end interface
