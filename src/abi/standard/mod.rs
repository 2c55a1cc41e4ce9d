//! The standard ABI of MPI-5.0. Handles are as wide as pointers. `types.h` is its part of `mpi.h`.

macro_rules! word {
    ($kind:ident, $value:literal) => {
        $value
    };
}

mod constants;
mod handles;

pub use constants::*;
pub use handles::{null, predefined};

use super::Word;
pub use super::plain::*;

pub const NAME: &str = "MPI-5 standard";

pub type CHandle = Word;

pub const MPI_IN_PLACE: isize = 1;
pub const MPI_BUFFER_AUTOMATIC: isize = 2;
pub const MPI_STATUS_IGNORE: isize = 0;
pub const UNWEIGHTED: isize = 10;
pub const WEIGHTS_EMPTY: isize = 11;
pub const PVAR_ALL_HANDLES: isize = 1;
pub const DUP_FN: Option<isize> = Some(1);
pub const STANDARD_VERSION: Option<(i32, i32)> = Some((MPI_ABI_VERSION, MPI_ABI_SUBVERSION));

#[inline]
pub(super) fn place(handle: Word) -> usize {
    handle as u16 as usize
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MPI_Status {
    pub MPI_SOURCE: i32,
    pub MPI_TAG: i32,
    pub MPI_ERROR: i32,
    pub(super) length: [u32; 2],
    unused: [i32; 3],
}

/// Refuses a program that this ABI cannot serve.
pub fn admit_program() -> crate::base::error::Result<()> {
    Ok(())
}
