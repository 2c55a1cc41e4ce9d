//! The ABI of Open MPI 4.1 and 5.0. `types.h` is its part of `ompi/mpi.h`.
//!
//! A predefined handle is the address of an exported object. Executables hold copies of those that they use, so the
//! addresses are known only at run time, and the objects must be as large as Open MPI's. Their bytes mean nothing.

macro_rules! word {
    ($kind:ident, $object:ident) => {{
        const WORDS: usize = super::object_size(Kind::$kind) / 8;
        #[unsafe(no_mangle)]
        static mut $object: [u64; WORDS] = [0; WORDS];
        &raw const $object as Word
    }};
}

mod blocks;
mod constants;
mod handles;
mod symbols;

pub use constants::*;
pub use handles::{null, predefined};
pub use symbols::admit_program;

use std::sync::OnceLock;

use super::fortran::Sentinel;
use super::{Kind, Word};

pub const NAME: &str = "Open MPI";

pub type CHandle = Word;

pub const MPI_IN_PLACE: isize = 1;
pub const MPI_BUFFER_AUTOMATIC: isize = 2;
pub const MPI_STATUS_IGNORE: isize = 0;
pub const UNWEIGHTED: isize = 2;
pub const WEIGHTS_EMPTY: isize = 3;
pub const PVAR_ALL_HANDLES: isize = -1;
pub const DUP_FN: Option<isize> = None;
pub const STANDARD_VERSION: Option<(i32, i32)> = None;

const fn object_size(kind: Kind) -> usize {
    match kind {
        Kind::Comm | Kind::Datatype | Kind::Session | Kind::Win => 512,
        Kind::Errhandler => 1024,
        Kind::File => 1536,
        Kind::Op => 2048,
        Kind::Group | Kind::Info | Kind::Keyval | Kind::Message | Kind::Request => 256,
    }
}

#[inline]
pub(super) fn place(handle: Word) -> usize {
    handle as usize >> 8
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MPI_Status {
    pub MPI_SOURCE: i32,
    pub MPI_TAG: i32,
    pub MPI_ERROR: i32,
    unused: i32,
    pub(super) length: [u32; 2],
}

/// The predefined handles in the order of Fortran's numbers for them.
#[inline]
fn numbered(kind: Kind) -> &'static [Word] {
    static NUMBERED: [OnceLock<Vec<Word>>; Kind::Session as usize + 1] = [const { OnceLock::new() }; _];
    NUMBERED[kind as usize].get_or_init(|| {
        let mut handles: Vec<_> = predefined(kind).into_iter().map(|(_, handle)| handle).collect();
        handles.rotate_left(usize::from(kind == Kind::Comm));
        handles
    })
}

#[inline]
pub fn to_int(kind: Kind, handle: Word) -> i32 {
    if handle < 0 {
        return handle as i32;
    }
    numbered(kind).iter().position(|&known| known == handle).map_or(-1, |index| index as i32)
}

#[inline]
pub fn from_int(kind: Kind, handle: i32) -> Word {
    usize::try_from(handle).map_or(handle as Word, |index| numbered(kind).get(index).copied().unwrap_or(0))
}

/// Fortran has the same numbers for keys as C.
pub fn key_in_c(key: i32) -> i32 {
    key
}
