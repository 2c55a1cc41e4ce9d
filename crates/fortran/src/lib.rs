//! Volley's Fortran library: a thin layer over the C library, which keeps all of MPI's state. It is compiled once for
//! MPICH's ABI and once for Open MPI's.
//!
//! Its procedures are called as gfortran calls them: arguments by address, an absent one as null, a logical as 1 or 0,
//! the lengths of strings at the end, and an assumed-rank array by its descriptor. Statuses are the same as in C.
//! `crates/generator/src/fortran` writes the procedures; the modules here convert for them.
//!
//! Every `unsafe fn` asks one thing of its caller: a `Pointer` is an argument of the type that the standard gives it,
//! and stays valid for as long as the result is used.

#[cfg(feature = "open-mpi-abi")]
mod adapted;
mod callback;
mod convert;
mod datarep;
#[cfg_attr(feature = "open-mpi-abi", expect(dead_code, reason = "only MPI_Sizeof takes a descriptor"))]
mod descriptor;
mod handle;
#[cfg(feature = "open-mpi-abi")]
mod handle_array;
mod observe;
mod spawn;
mod startup;
mod text;

#[cfg_attr(feature = "open-mpi-abi", path = "../../../src/abi/open_mpi/blocks.rs")]
#[cfg_attr(not(feature = "open-mpi-abi"), path = "../../../src/abi/mpich/blocks.rs")]
mod blocks;
#[allow(dead_code, reason = "the C library uses the rest")]
#[cfg_attr(feature = "open-mpi-abi", path = "../../../src/abi/open_mpi/constants.rs")]
#[cfg_attr(not(feature = "open-mpi-abi"), path = "../../../src/abi/mpich/constants.rs")]
mod constants;
#[allow(dead_code, reason = "the C library uses the rest")]
#[path = "../../../src/abi/fortran.rs"]
mod linkage;
#[allow(dead_code, reason = "the C library uses the rest")]
#[path = "../../../src/abi/section.rs"]
mod section;

#[allow(clippy::all, unsafe_op_in_unsafe_fn, unused_variables)]
mod procedures {
    #[cfg(not(feature = "open-mpi-abi"))]
    use std::mem::MaybeUninit;

    use crate::constants::MPI_SUCCESS;
    use crate::linkage::{AS_ADDRESS, AS_INT};
    use crate::observe::entry;
    use crate::*;

    include!(concat!(env!("OUT_DIR"), "/procedures.rs"));
}

use linkage::Sentinel;

type Pointer = *mut std::ffi::c_void;

#[inline]
unsafe fn read<T>(argument: Pointer) -> T {
    // SAFETY: the caller's promise.
    unsafe { argument.cast::<T>().read() }
}

#[inline]
unsafe fn write<T>(argument: Pointer, value: T) {
    // SAFETY: the caller's promise.
    unsafe { argument.cast::<T>().write(value) }
}

/// Sets `ierror`, if the program passed it.
#[inline]
unsafe fn finish(ierror: Pointer, code: i32) {
    if !ierror.is_null() {
        // SAFETY: the caller's promise.
        unsafe { write(ierror, code) }
    }
}

/// A value that C gets in place of Fortran's, and what hands the result back when it is dropped.
struct Lent<T, F: FnMut(&T)>(T, F);

impl<T, F: FnMut(&T)> Lent<T, F> {
    fn pass(&mut self) -> Pointer {
        (&raw mut self.0).cast()
    }
}

impl<T, F: FnMut(&T)> Drop for Lent<T, F> {
    fn drop(&mut self) {
        (self.1)(&self.0)
    }
}

// `MPI_F_sync_reg` works by being a call that the program's compiler cannot see into.
#[unsafe(no_mangle)]
extern "C" fn pmpi_f_sync_reg_(_: Pointer) {}
#[unsafe(no_mangle)]
extern "C" fn pmpi_f_sync_reg_f08ts_(_: Pointer) {}
