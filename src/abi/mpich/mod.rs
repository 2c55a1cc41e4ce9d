//! MPICH's ABI, which Intel MPI, MVAPICH and Cray MPICH share. Handles are ints. `types.h` is its part of `mpi.h`.

macro_rules! word {
    ($value:literal) => {
        $value as u32 as i32 as Word
    };
}

mod constants;
mod handles;

pub use constants::*;
pub use handles::{null, predefined};

use super::{Kind, Word};

/// The C type of handles other than files.
pub type CHandle = i32;

pub const MPI_IN_PLACE: isize = -1;
pub const MPI_BUFFER_AUTOMATIC: isize = -2;
pub const MPI_STATUS_IGNORE: isize = 1;
pub const UNWEIGHTED: isize = 2;
pub const WEIGHTS_EMPTY: isize = 3;
pub const PVAR_ALL_HANDLES: isize = 1;
/// What stands for `MPI_COMM_DUP_FN` and its kin where they are no functions.
pub const DUP_FN: Option<isize> = None;

/// Where a predefined handle lies in its kind's table.
#[inline]
pub(super) fn place(handle: Word) -> u8 {
    (handle ^ (handle >> 24)) as u8
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MPI_Status {
    pub(super) length: [u32; 2],
    pub MPI_SOURCE: i32,
    pub MPI_TAG: i32,
    pub MPI_ERROR: i32,
}

#[unsafe(no_mangle)]
static MPI_UNWEIGHTED: isize = UNWEIGHTED;
#[unsafe(no_mangle)]
static MPI_WEIGHTS_EMPTY: isize = WEIGHTS_EMPTY;
#[unsafe(no_mangle)]
static MPI_T_PVAR_ALL_HANDLES: isize = PVAR_ALL_HANDLES;

/// `MPI_COMM_DUP_FN` and its kin.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPIR_Dup_fn(_: CHandle, _: i32, _: Word, value: Word, copy: *mut Word, flag: *mut i32) -> i32 {
    // SAFETY: the caller of a copy callback passes places for both results.
    unsafe { (*copy, *flag) = (value, 1) };
    MPI_SUCCESS
}

/// The int that stands for a handle in Fortran.
pub fn to_int(_: Kind, handle: Word) -> i32 {
    handle as i32
}

pub fn from_int(_: Kind, handle: i32) -> Word {
    handle as Word
}
