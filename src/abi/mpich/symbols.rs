//! What MPICH's header refers to by symbol, besides the standard's functions.

use super::*;

#[unsafe(no_mangle)]
static MPI_UNWEIGHTED: isize = UNWEIGHTED;
#[unsafe(no_mangle)]
static MPI_WEIGHTS_EMPTY: isize = WEIGHTS_EMPTY;
#[unsafe(no_mangle)]
static MPI_T_PVAR_ALL_HANDLES: isize = PVAR_ALL_HANDLES;

/// `MPI_COMM_DUP_FN` and its kin.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPIR_Dup_fn(_: CHandle, _: i32, _: Word, value: Word, copy: *mut Word, flag: *mut i32) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { crate::abi::duplicate(value, copy, flag) }
}
