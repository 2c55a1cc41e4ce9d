//! What a binary interface fixes: C types, constants, the layout of a status, and the handles that name objects.
//!
//! MPICH's is built unless a cargo feature picks another ABI module.
//! Each defines the same names, so the layers above are written once. They see a
//! handle only as a [`Word`], and predefined handles only by their names.

#![allow(non_camel_case_types, non_snake_case)]

mod callbacks;
mod codes;
#[cfg(not(feature = "standard-abi"))]
pub mod fortran;
mod ignored_statuses;
#[cfg(not(feature = "open-mpi-abi"))]
mod plain;
pub mod section;
mod status;
mod table;

/// Declares an ABI's predefined handles. The ABI's `word!(kind, value)` turns each value into a [`Word`].
macro_rules! handles {
    ($($kind:ident { $null:ident = $null_value:tt, $($name:ident = $value:tt,)* })*) => {
        use crate::abi::{Kind, Word};

        /// The null handle of a kind.
        #[inline]
        pub fn null(kind: Kind) -> Word {
            match kind {
                $(Kind::$kind => word!($kind, $null_value),)*
                Kind::Keyval => super::MPI_KEYVAL_INVALID as Word,
            }
        }

        /// The predefined handles of a kind, with their names, the null handle first.
        pub fn predefined(kind: Kind) -> Vec<(&'static str, Word)> {
            match kind {
                $(Kind::$kind => vec![(stringify!($null), null(kind)), $((stringify!($name), word!($kind, $value)),)*],)*
                Kind::Keyval => vec![("MPI_KEYVAL_INVALID", null(kind))],
            }
        }
    };
}

/// Defines Fortran's common blocks, with their sizes in bytes.
///
/// Linkers warn unless the size is the common block's and the alignment is at least as strict, which no Rust type has.
/// Given a definition in `.data`, GNU ld has a plugin import the block rather than keep a copy of its own.
#[cfg(not(feature = "standard-abi"))]
macro_rules! blocks {
    ($($name:ident: $size:literal,)*) => {$(
        std::arch::global_asm!(
            ".pushsection .data",
            concat!(".globl ", stringify!($name)),
            concat!(".type ", stringify!($name), ", @object"),
            concat!(".size ", stringify!($name), ", ", $size),
            ".balign 64",
            concat!(stringify!($name), ": .zero ", $size),
            ".popsection",
        );
    )*};
}

#[cfg_attr(feature = "standard-abi", path = "standard/mod.rs")]
#[cfg_attr(feature = "open-mpi-abi", path = "open_mpi/mod.rs")]
#[cfg_attr(not(any(feature = "standard-abi", feature = "open-mpi-abi")), path = "mpich/mod.rs")]
mod chosen;

pub use callbacks::*;
pub use chosen::*;
pub use codes::{error_code, explain};
pub use ignored_statuses::*;
pub use table::{
    Object, Pinned, PinnedMeta, define, find, lookup, lookup_meta, lookup_quickly, publish, release, undefine,
};

pub type MPI_Aint = isize;
pub type MPI_Count = i64;
pub type MPI_Offset = i64;
pub type MPI_Fint = i32;
pub type MPI_F08_status = MPI_Status;

pub type MPI_Comm = CHandle;
pub type MPI_Datatype = CHandle;
pub type MPI_Errhandler = CHandle;
pub type MPI_Group = CHandle;
pub type MPI_Info = CHandle;
pub type MPI_Message = CHandle;
pub type MPI_Op = CHandle;
pub type MPI_Request = CHandle;
pub type MPI_Session = CHandle;
pub type MPI_Win = CHandle;
pub type MPI_File = Word;

pub type MPI_T_cb_safety = i32;
pub type MPI_T_source_order = i32;
pub type MPI_T_cvar_handle = Word;
pub type MPI_T_enum = Word;
pub type MPI_T_event_instance = Word;
pub type MPI_T_event_registration = Word;
pub type MPI_T_pvar_handle = Word;
pub type MPI_T_pvar_session = Word;

/// A handle of any kind, sign-extended where the ABI's is an int.
///
/// Handles that are not predefined are negative ints in every ABI, so they are never the address of an object:
/// bits `11` and a request's key, or bits `10`, the kind, a generation and an index into the kind's table.
pub type Word = isize;

/// The kinds of object that handles name. The numbers are MPICH's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Comm = 1,
    Group = 2,
    Datatype = 3,
    File = 4,
    Errhandler = 5,
    Op = 6,
    Info = 7,
    Win = 8,
    Keyval = 9,
    Message = 10,
    Request = 11,
    Session = 14,
}

/// `MPI_COMM_DUP_FN` and its kin, where the ABI makes them functions.
#[cfg(not(feature = "standard-abi"))]
unsafe fn duplicate(value: Word, copy: *mut Word, flag: *mut i32) -> i32 {
    // SAFETY: the caller of a copy callback passes places for both results.
    unsafe { (*copy, *flag) = (value, 1) };
    MPI_SUCCESS
}

const REQUEST_BITS: u32 = 0b11 << 30;

/// The handle of the request with this key, which has 30 bits.
#[inline]
pub fn request_handle(key: u32) -> MPI_Request {
    (key | REQUEST_BITS) as i32 as MPI_Request
}

/// The key in a request's handle. The null handle and those of other kinds have none.
#[inline]
pub fn request_key(handle: MPI_Request) -> Option<u32> {
    (REQUEST_BITS as i32 as MPI_Request..0).contains(&handle).then_some(handle as u32 & !REQUEST_BITS)
}

/// The name of a predefined handle.
pub fn name_of(kind: Kind, handle: Word) -> Option<&'static str> {
    predefined(kind).into_iter().find(|&(_, word)| word == handle).map(|(name, _)| name)
}

/// The predefined handle of this name, if the ABI has it.
pub fn named(kind: Kind, name: &str) -> Option<Word> {
    predefined(kind).into_iter().find(|&(known, _)| known == name).map(|(_, word)| word)
}
