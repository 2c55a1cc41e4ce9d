//! The end of the process: at once, or with a last word after all the program's exit handlers and the destructors of all libraries, any of
//! which may yet call MPI.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

static LAST_WORD: OnceLock<fn(i32)> = OnceLock::new();

/// A handler that is registered while destructors run comes after them all.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = register;

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

extern "C" fn register() {
    extern "C" fn speak(status: c_int, _: *mut c_void) {
        LAST_WORD.get().inspect(|last_word| last_word(status));
    }
    if LAST_WORD.get().is_some() {
        // SAFETY: the library is never unloaded, so the handler stays.
        unsafe { on_exit(speak, ptr::null_mut()) };
    }
}

/// Has `last_word` called with the exit status, in forked children too.
pub fn at_the_very_end(last_word: fn(i32)) {
    LAST_WORD.get_or_init(|| last_word);
}

/// Writes out what all of C's streams hold, as `exit` is about to.
pub fn flush_streams() {
    // SAFETY: null stands for all streams.
    unsafe { libc::fflush(ptr::null_mut()) };
}

/// Ends the process without running exit handlers, which might call MPI.
pub fn now(status: u8) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status.into()) }
}
