! What the Fortran tests share. A failed check ends the process with a message.
module checks
  implicit none
contains
  subroutine check(holds, what)
    use, intrinsic :: iso_fortran_env, only: error_unit
    logical, intent(in) :: holds
    character(len=*), intent(in) :: what
    if (holds) return
    write (error_unit, *) 'check failed: ', what
    error stop 1
  end subroutine
end module
