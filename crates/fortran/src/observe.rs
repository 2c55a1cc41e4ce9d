//! Tells the C library where in the Fortran program each call comes from, for as long as it wants to know.

use std::sync::atomic::Ordering::Relaxed;

#[path = "../../../src/capi/ffi/observe/entry.rs"]
pub mod entry;

// SAFETY: the C library defines it so, and only stores the number.
unsafe extern "C" {
    safe fn MPII_Note_caller(address: usize) -> bool;
}

extern "C" fn note_caller(address: usize) {
    if !MPII_Note_caller(address) {
        entry::DIVERTED.store(false, Relaxed);
    }
}
