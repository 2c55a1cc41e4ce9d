//! Handles that are pointers in C: those of files, and in Open MPI's ABI all. The C library converts them.

use crate::{Lent, Pointer, read, write};

#[cfg(feature = "open-mpi-abi")]
pub type DatatypeInC = isize;
#[cfg(not(feature = "open-mpi-abi"))]
pub type DatatypeInC = i32;

pub type ToC = extern "C" fn(i32) -> isize;
pub type ToFortran = extern "C" fn(isize) -> i32;

/// No handle has this value. A call that fails leaves it there.
pub const UNSET: isize = isize::MIN;

/// This process's rank, unless the communicator is unfit.
pub fn rank_in(comm: i32) -> Option<i32> {
    unsafe extern "C" {
        safe fn MPII_Comm_rank(comm: i32) -> i32;
    }
    Some(MPII_Comm_rank(comm)).filter(|&rank| rank >= 0)
}

/// Fortran's handle of a datatype that C has passed to a callback.
pub fn datatype(in_c: DatatypeInC) -> i32 {
    cfg_select! {
        feature = "open-mpi-abi" => { crate::procedures::PMPI_Type_c2f(in_c) }
        _ => { in_c }
    }
}

/// A handle that the call makes.
#[inline]
pub unsafe fn result(result: Pointer, to_fortran: ToFortran) -> Lent<isize, impl FnMut(&isize)> {
    Lent(UNSET, move |&handle: &isize| {
        if handle != UNSET {
            // SAFETY: the caller's promise.
            unsafe { write(result, to_fortran(handle)) }
        }
    })
}

/// A handle that the call may change. Otherwise it is not written: programs pass constants such as `MPI_REQUEST_NULL`.
#[inline]
pub unsafe fn updated(argument: Pointer, to_c: ToC, to_fortran: ToFortran) -> Lent<isize, impl FnMut(&isize)> {
    // SAFETY: the caller's promise.
    let before = to_c(unsafe { read(argument) });
    Lent(before, move |&handle: &isize| {
        if handle != before {
            // SAFETY: as above.
            unsafe { write(argument, to_fortran(handle)) }
        }
    })
}
