//! The MPI call that each thread is in, for reports of hangs and mismatches.

use std::cell::Cell;

#[derive(Clone, Copy)]
pub struct Call {
    pub name: &'static str,
    /// The handle of the communicator, window or file that it acts on, or 0.
    pub subject: isize,
}

thread_local! {
    static CURRENT: Cell<Call> = const { Cell::new(Call { name: "an MPI call", subject: 0 }) };
}

pub fn whole() -> Call {
    CURRENT.get()
}

#[inline]
pub fn current() -> &'static str {
    CURRENT.get().name
}

/// Runs `body` as the call `name`. A call from a callback gives way to the outer one again when it is over.
#[inline(always)]
pub fn on<T>(name: &'static str, subject: isize, body: impl FnOnce() -> T) -> T {
    let outer = CURRENT.replace(Call { name, subject });
    let result = body();
    CURRENT.set(outer);
    result
}

/// For a hot entry point, which records its name only when it has to wait.
#[inline]
pub fn within<T>(name: &'static str, body: impl FnOnce() -> T) -> T {
    on(name, 0, body)
}
