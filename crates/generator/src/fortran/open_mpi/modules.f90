! The frame of the modules for Open MPI's ABI. The generator replaces each line that has a name between at signs.
!
! Each name is declared in the module that has it in Open MPI. Prebuilt programs import symbols that are named after
! those modules, and gfortran takes a name that a library's module passes on for ours only if both come from the same.

! Open MPI 5 has the types here. No other module may use this one, since programs have modules of the same name.
module mpi_types
  implicit none
! @HANDLE TYPES@
contains
! @COMPARISONS@
end module

module mpi
  use, intrinsic :: iso_c_binding, only: c_ptr
  implicit none
  private :: c_ptr
! @INTEGERS@
! @SENTINELS@
! @STATUS TYPE@
! @ANY RANK@
! @CLASSIC CONSTANTS@
! @CLASSIC INTERFACES@
end module

module mpi_f08_types
  use, intrinsic :: iso_c_binding, only: c_ptr, c_funptr
  use mpi, only: MPI_BOTTOM, MPI_IN_PLACE, MPI_BUFFER_AUTOMATIC, MPI_UNWEIGHTED, MPI_WEIGHTS_EMPTY, &
    MPI_ERRCODES_IGNORE, MPI_ARGV_NULL, MPI_ARGVS_NULL
  implicit none
! @INTEGERS@
! @HANDLE TYPES@

  type(MPI_Status), bind(C, name="mpi_fortran_status_ignore_"), target :: MPI_STATUS_IGNORE
  type(MPI_Status), bind(C, name="mpi_fortran_statuses_ignore_"), target :: MPI_STATUSES_IGNORE(1)

! @CALLBACKS@
! @F08 CONSTANTS@
  private :: box_pointers
contains
  ! Never called. It has gfortran describe C's pointer types in this module, where programs built on Open MPI 5 look.
  subroutine box_pointers(data, code, boxed_data, boxed_code)
    type(c_ptr), target :: data
    type(c_funptr), target :: code
    class(*), pointer :: boxed_data, boxed_code
    boxed_data => data
    boxed_code => code
  end subroutine
! @COMPARISONS@
end module

module mpi_f08
  use mpi_f08_types
  implicit none
  private :: c_ptr, c_funptr
! @ANY RANK@
! @F08 INTERFACES@
end module
