//! Keeps ThreadSanitizer from reporting races in a correct program.
//!
//! It sees this library's calls of `malloc` and `memcpy`, but not the atomics that order them. So it is told to ignore
//! what a thread does inside MPI, and that each call follows all calls that began before it returned. That is what it
//! would conclude from a library with one global mutex.

use std::arch::global_asm;
use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};

/// The sanitizer's functions. They are weak references, which are null in a program that does not have it.
#[repr(C)]
struct Runtime {
    acquire: Option<extern "C" fn(*const c_void)>,
    release: Option<extern "C" fn(*const c_void)>,
    begin_ignoring: Option<extern "C" fn(*const c_char, c_int)>,
    end_ignoring: Option<extern "C" fn(*const c_char, c_int)>,
}

// Stable Rust has no weak references.
global_asm!(
    ".weak __tsan_acquire, __tsan_release, AnnotateIgnoreWritesBegin, AnnotateIgnoreWritesEnd",
    ".pushsection .data.rel.ro.volley_thread_sanitizer, \"aw\"",
    ".globl volley_thread_sanitizer",
    ".hidden volley_thread_sanitizer",
    ".balign 8",
    "volley_thread_sanitizer:",
    ".8byte __tsan_acquire, __tsan_release, AnnotateIgnoreWritesBegin, AnnotateIgnoreWritesEnd",
    ".popsection",
);

// SAFETY: the loader fills it in before any code runs. Each function takes any address, and only uses it as a name.
unsafe extern "C" {
    #[link_name = "volley_thread_sanitizer"]
    safe static RUNTIME: Runtime;
}

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

#[inline(always)]
pub fn is_present() -> bool {
    RUNTIME.acquire.is_some()
}

/// Runs `work`, which is an MPI call or the life of one of the library's threads.
#[inline(always)]
pub fn hide<T>(work: impl FnOnce() -> T) -> T {
    let entered = is_present() && enter();
    let outcome = work();
    if entered {
        leave();
    }
    outcome
}

/// Returns false if this thread is inside already, as it is in a callback.
#[cold]
fn enter() -> bool {
    let is_outermost = !IS_INSIDE.replace(true);
    if is_outermost && let (Some(release), Some(begin_ignoring)) = (RUNTIME.release, RUNTIME.begin_ignoring) {
        release((&raw const RUNTIME).cast());
        begin_ignoring(c"".as_ptr(), 0);
    }
    is_outermost
}

/// Ends [`hide`] for this thread, if it is inside. The sanitizer fails a process that exits while it is ignoring.
#[cold]
pub fn leave() {
    if IS_INSIDE.replace(false)
        && let (Some(acquire), Some(end_ignoring)) = (RUNTIME.acquire, RUNTIME.end_ignoring)
    {
        end_ignoring(c"".as_ptr(), 0);
        acquire((&raw const RUNTIME).cast());
    }
}
