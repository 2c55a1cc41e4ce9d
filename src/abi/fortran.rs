//! What the C library and the Fortran libraries agree on. The calls are MPICH's, and Volley's Fortran library for Open
//! MPI's ABI uses them too. Volley's Fortran libraries include this file.

use std::ffi::c_void;

// How an attribute is set or read: as C's pointer, or as one of Fortran's two kinds of integer.
pub const AS_POINTER: i32 = 0;
pub const AS_ADDRESS: i32 = 1;
pub const AS_INT: i32 = 3;

/// Calls a copy callback in its own language. It gets that callback, Fortran's handle, the key, the extra state, how
/// the attribute was set, its value, and places for the copy and the flag.
pub type CopyProxy = unsafe extern "C" fn(*const (), i32, i32, isize, i32, isize, &mut isize, &mut i32) -> i32;
/// It gets the delete callback, the handle, the key, how the attribute was set, its value and the extra state.
pub type DeleteProxy = unsafe extern "C" fn(*const (), i32, i32, i32, isize, isize) -> i32;

/// The variables whose addresses Fortran passes where C has special pointers.
#[derive(Clone, Copy)]
pub enum Sentinel {
    Bottom,
    InPlace,
    BufferAutomatic,
    Status,
    Statuses,
    F08Status,
    F08Statuses,
    Errcodes,
    Argv,
    Argvs,
    Unweighted,
    WeightsEmpty,
}

impl Sentinel {
    #[inline]
    pub fn address(self) -> *mut c_void {
        let (block, offset) = self.place();
        block.address().wrapping_byte_add(offset)
    }
}
