//! The one place where each [`Observer`](call::Observer) sees the program's calls.
//!
//! While calls are diverted (see [`entry`]), each function that returns an error code runs its general path inside
//! [`observe`], unless it can [`pass`]. Otherwise nothing here runs. ThreadSanitizer is told of calls here too.

pub mod entry;

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::call::{self, CallSite, Observer};
use crate::base::events::Event;
use crate::sys::thread_sanitizer;

thread_local! {
    /// The return address of the call that this thread is entering, until [`observe`] takes it. Otherwise 0.
    static CALLER: Cell<usize> = const { Cell::new(0) };
}

/// The first address wins: a Fortran procedure notes its caller before it calls the C function.
extern "C" fn note_caller(address: usize) {
    if CALLER.get() == 0 {
        CALLER.set(address);
    }
}

/// For Volley's Fortran library. Returns whether calls are still diverted.
#[cfg(not(feature = "standard-abi"))]
#[unsafe(no_mangle)]
extern "C" fn MPII_Note_caller(address: usize) -> bool {
    note_caller(address);
    entry::DIVERTED.load(Relaxed)
}

/// Stops diverting calls, unless somebody needs to see them. No observer can be installed afterwards.
pub fn stop_unless_observed() {
    if !call::is_observed() && !thread_sanitizer::is_present() {
        entry::DIVERTED.store(false, Relaxed);
    }
}

/// Tries a fast path, if the observers need not see such a call begin. Returns whether that has made the call.
#[inline(always)]
pub fn pass(function: &'static str, fast_path: impl FnOnce() -> Option<Event>) -> bool {
    let event = (call::may_pass() && !thread_sanitizer::is_present()).then(fast_path).flatten();
    let Some(event) = event else { return false };
    let site = CallSite { function, return_address: CALLER.take() };
    call::observers().iter().for_each(|observer| observer.passed(site, event));
    true
}

/// Runs `body`, which is the whole of a call of `function`, and returns its error code.
#[inline(never)]
pub fn observe(function: &'static str, body: &dyn Fn() -> i32) -> i32 {
    let site = CallSite { function, return_address: CALLER.take() };
    let begin = |observers: &[&dyn Observer]| observers.iter().for_each(|observer| observer.begin(site));
    thread_sanitizer::hide(|| {
        let mut observers = call::observers();
        begin(observers);
        let code = body();
        if observers.is_empty() {
            // The call that starts MPI has only now installed them.
            observers = call::observers();
            begin(observers);
        }
        observers.iter().rev().for_each(|observer| observer.end(site, code));
        code
    })
}
