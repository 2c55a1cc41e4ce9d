//! What the ABIs share in which predefined handles are numbers, and the library has no private interface.

use super::{Kind, Word};

/// The int that stands for a handle in Fortran.
pub fn to_int(_: Kind, handle: Word) -> i32 {
    handle as i32
}

pub fn from_int(_: Kind, handle: i32) -> Word {
    handle as Word
}
