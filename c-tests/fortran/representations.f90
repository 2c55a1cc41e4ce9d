! only: volley
! Data representations with Fortran's subroutines, which store an integer in 8 bytes with the extra state added.
include 'check.inc'

subroutine classic_read(userbuf, datatype, count, filebuf, position, state, code)
  use mpi
  integer :: userbuf(*), datatype, count, code
  integer(kind=8) :: filebuf(*)
  integer(kind=MPI_OFFSET_KIND) :: position
  integer(kind=MPI_ADDRESS_KIND) :: state
  userbuf(position + 1:position + count) = int(filebuf(:count) - state)
  code = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER)
end subroutine

subroutine classic_extent(datatype, extent, state, code)
  use mpi
  integer :: datatype, code
  integer(kind=MPI_ADDRESS_KIND) :: extent, state
  extent = 8
  code = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER .and. state == 100)
end subroutine

subroutine register_classic()
  use mpi
  external :: classic_read, classic_extent
  integer :: code
  call MPI_Register_datarep('classic  ', classic_read, MPI_CONVERSION_FN_NULL, classic_extent, 100_MPI_ADDRESS_KIND, code)
end subroutine

module modern
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
contains
  subroutine write_large(userbuf, datatype, count, filebuf, position, state, code)
    type(c_ptr), value :: userbuf, filebuf
    type(MPI_Datatype) :: datatype
    integer(kind=MPI_COUNT_KIND) :: count
    integer(kind=MPI_OFFSET_KIND) :: position
    integer(kind=MPI_ADDRESS_KIND) :: state
    integer :: code
    integer, pointer :: values(:)
    integer(kind=8), pointer :: stored(:)
    call c_f_pointer(userbuf, values, [position + count])
    call c_f_pointer(filebuf, stored, [count])
    stored = values(position + 1:) + state
    code = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER)
  end subroutine

  subroutine extent_of(datatype, extent, state, code)
    type(MPI_Datatype) :: datatype
    integer(kind=MPI_ADDRESS_KIND) :: extent, state
    integer :: code
    extent = 8
    code = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER .and. state == 1000)
  end subroutine
end module

program representations
  use checks
  use modern
  implicit none
  integer, parameter :: n = 100000
  integer :: values(2 * n), i, code, class
  integer(kind=8) :: raw(2)
  type(MPI_File) :: file
  character(len=MPI_MAX_PORT_NAME) :: port

  call MPI_Init()
  call register_classic()
  call MPI_Register_datarep_c('modern', MPI_CONVERSION_FN_NULL_C, write_large, extent_of, 1000_MPI_ADDRESS_KIND)
  call MPI_File_open(MPI_COMM_SELF, 'data', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
  call MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL)

  values = [(i, i = 1, 2 * n)]
  call MPI_File_set_view(file, 0_MPI_OFFSET_KIND, MPI_INTEGER, MPI_INTEGER, 'modern', MPI_INFO_NULL)
  call MPI_File_write(file, values(::2), n, MPI_INTEGER, MPI_STATUS_IGNORE)
  call MPI_File_read_at(file, 0_MPI_OFFSET_KIND, raw, 2, MPI_INTEGER8, MPI_STATUS_IGNORE)
  call check(all(raw == [1001, 1003]), 'a write converts a section, and a read without a function does not')

  call MPI_File_set_view(file, 0_MPI_OFFSET_KIND, MPI_INTEGER, MPI_INTEGER, 'classic', MPI_INFO_NULL)
  call MPI_File_read_all(file, values(2::2), n, MPI_INTEGER, MPI_STATUS_IGNORE)
  call check(all(values(2::2) == values(::2) + 900) .and. values(2 * n - 1) == 2 * n - 1, 'a read converts into a section')
  call MPI_File_set_errhandler(file, MPI_ERRORS_RETURN)
  call MPI_File_read(file, raw, 1, MPI_INTEGER8, MPI_STATUS_IGNORE, code)
  call MPI_Error_class(code, class)
  call check(class == MPI_ERR_CONVERSION, 'the error of a subroutine')
  call MPI_File_close(file)

  call MPI_Publish_name(' service ', MPI_INFO_NULL, 'a port  ')
  call MPI_Lookup_name('service', MPI_INFO_NULL, port)
  call check(port == 'a port', 'a published name')
  call MPI_Unpublish_name('service', MPI_INFO_NULL, port)
  call MPI_Finalize()
end program
