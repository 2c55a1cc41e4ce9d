//! What Rust's core library takes from the standard library and the C library, neither of which is linked here.
//!
//! The C functions have their usual contracts. Only this module sees them, since an audit module has its own namespace.
//! Their accesses are volatile, or the compiler would turn each loop into a call of the function itself.

use core::ffi::c_int;
use core::panic::PanicInfo;

use rustix::process::{Signal, getpid, kill_process};

#[panic_handler]
fn panic(_: &PanicInfo) -> ! {
    loop {
        let _ = kill_process(getpid(), Signal::ABORT);
        let _ = kill_process(getpid(), Signal::KILL);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    // SAFETY: the caller passes two ranges of `len` bytes.
    (0..len).for_each(|at| unsafe { to.add(at).write_volatile(*from.add(at)) });
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: c_int, len: usize) -> *mut u8 {
    // SAFETY: the caller passes a range of `len` bytes.
    (0..len).for_each(|at| unsafe { to.add(at).write_volatile(byte as u8) });
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, len: usize) -> c_int {
    // SAFETY: the caller passes two ranges of `len` bytes.
    let byte = |start: *const u8, at| c_int::from(unsafe { start.add(at).read_volatile() });
    (0..len).map(|at| byte(left, at) - byte(right, at)).find(|&difference| difference != 0).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(left: *const u8, right: *const u8, len: usize) -> c_int {
    // SAFETY: the two functions ask the same of their callers.
    unsafe { memcmp(left, right, len) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    // SAFETY: the caller passes a string, and reading stops at its end.
    (0..).take_while(|&at| unsafe { text.add(at).read_volatile() } != 0).count()
}
