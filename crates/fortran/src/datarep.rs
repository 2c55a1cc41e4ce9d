//! Data representations whose functions are Fortran's. The C library gets the C functions of this file, and the
//! program's subroutines as their extra state.

use std::ptr::null_mut;

use crate::constants::{MPI_ERR_CONVERSION, MPI_SUCCESS};
use crate::handle::{self, DatatypeInC};
use crate::{Pointer, read};

pub const READ: usize = 0;
pub const WRITE: usize = 1;

struct Subroutines {
    conversions: [Pointer; 2],
    extent: Pointer,
    extra_state: isize,
}

/// The extra state for C. Like the representation, it is never freed.
pub unsafe fn state(conversions: [Pointer; 2], extent: Pointer, extra_state: Pointer) -> isize {
    // SAFETY: the caller's promise.
    Box::into_raw(Box::new(Subroutines { conversions, extent, extra_state: unsafe { read(extra_state) } })) as isize
}

/// C's function for a conversion subroutine whose count is a `C`.
pub fn conversion<C, const DIRECTION: usize>(subroutine: Pointer) -> Pointer {
    let nulls = [mpi_conversion_fn_null_ as Pointer, mpi_conversion_fn_null_c_ as Pointer];
    if nulls.contains(&subroutine) { null_mut() } else { convert::<C, DIRECTION> as Pointer }
}

unsafe extern "C" fn convert<C, const DIRECTION: usize>(
    userbuf: Pointer,
    datatype: DatatypeInC,
    mut count: C,
    filebuf: Pointer,
    mut position: i64,
    subroutines: &Subroutines,
) -> i32 {
    type Callback<C> = unsafe extern "C" fn(Pointer, *mut i32, *mut C, Pointer, *mut i64, *mut isize, *mut i32);
    let (mut datatype, mut state, mut code) = (handle::datatype(datatype), subroutines.extra_state, MPI_SUCCESS);
    // SAFETY: the program gave a subroutine of this type.
    unsafe {
        let callback = std::mem::transmute::<Pointer, Callback<C>>(subroutines.conversions[DIRECTION]);
        callback(userbuf, &mut datatype, &mut count, filebuf, &mut position, &mut state, &mut code);
    }
    code
}

/// C's function for any extent subroutine.
pub fn extent() -> Pointer {
    unsafe extern "C" fn call(datatype: DatatypeInC, extent: *mut isize, subroutines: &Subroutines) -> i32 {
        type Callback = unsafe extern "C" fn(*mut i32, *mut isize, *mut isize, *mut i32);
        let (mut datatype, mut state, mut code) = (handle::datatype(datatype), subroutines.extra_state, MPI_SUCCESS);
        // SAFETY: the program gave a subroutine of this type.
        unsafe {
            std::mem::transmute::<Pointer, Callback>(subroutines.extent)(&mut datatype, extent, &mut state, &mut code)
        };
        code
    }
    call as Pointer
}

// These two only mean "no conversion". A program that calls one gets an error.
#[unsafe(no_mangle)]
extern "C" fn mpi_conversion_fn_null_(
    _: Pointer,
    _: Pointer,
    _: Pointer,
    _: Pointer,
    _: Pointer,
    _: Pointer,
    ierror: &mut i32,
) {
    *ierror = MPI_ERR_CONVERSION;
}

#[unsafe(no_mangle)]
extern "C" fn mpi_conversion_fn_null_c_(
    userbuf: Pointer,
    datatype: Pointer,
    count: Pointer,
    filebuf: Pointer,
    position: Pointer,
    extra_state: Pointer,
    ierror: &mut i32,
) {
    mpi_conversion_fn_null_(userbuf, datatype, count, filebuf, position, extra_state, ierror);
}
