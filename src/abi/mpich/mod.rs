//! MPICH's ABI, which Intel MPI, MVAPICH and Cray MPICH share. Handles are ints. `types.h` is its part of `mpi.h`.

macro_rules! word {
    ($kind:ident, $value:literal) => {
        $value as u32 as i32 as Word
    };
}

mod blocks;
mod constants;
mod handles;
mod sentinels;
mod symbols;

pub use constants::*;
pub use handles::{null, predefined};
pub use sentinels::admit_program;

use super::Word;
use super::fortran::Sentinel;
pub use super::plain::*;

pub const NAME: &str = "MPICH";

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
/// The version of the standard ABI, if this is it.
pub const STANDARD_VERSION: Option<(i32, i32)> = None;

/// `mpif.h` gives each predefined key the even number after C's. The program's own keys are negative.
pub fn key_in_c(key: i32) -> i32 {
    if key > MPI_KEYVAL_INVALID && key % 2 == 0 { key - 1 } else { key }
}

/// Spreads the predefined handles of a kind over its table. With this factor no two have the same place.
#[inline]
pub(super) fn place(handle: Word) -> usize {
    ((handle as u32).wrapping_mul(0x66b0_9f19) >> 22) as usize
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MPI_Status {
    pub(super) length: [u32; 2],
    pub MPI_SOURCE: i32,
    pub MPI_TAG: i32,
    pub MPI_ERROR: i32,
}
