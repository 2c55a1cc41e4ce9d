//! The name of the MPI call that each thread is in, for reports of hangs and mismatches.

use std::cell::Cell;

thread_local! {
    static CURRENT: Cell<&'static str> = const { Cell::new("an MPI call") };
}

/// Records the call, and returns the one recorded before, for a call from a callback to put back.
#[inline]
pub fn enter(name: &'static str) -> &'static str {
    CURRENT.replace(name)
}

#[inline]
pub fn current() -> &'static str {
    CURRENT.get()
}

/// Runs `body` as the call `name`, for a hot entry point that records its name only when it has to wait.
#[inline]
pub fn within<T>(name: &'static str, body: impl FnOnce() -> T) -> T {
    let outer = enter(name);
    let result = body();
    enter(outer);
    result
}
