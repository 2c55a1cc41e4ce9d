//! The MPI call that each thread is in, for reports of hangs and mismatches.

use std::cell::Cell;
use std::fmt;

#[derive(Clone, Copy)]
pub struct Call {
    pub name: &'static str,
    /// The handle of the communicator, window or file that it acts on, or 0.
    pub subject: isize,
}

/// The arguments of a blocking collective that all ranks must agree on. They display as a clause to follow the call's name.
#[derive(Clone, Copy, Default)]
pub struct Terms {
    pub root: Option<usize>,
    pub bytes: u64,
}

impl fmt::Display for Terms {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.root, self.bytes) {
            (None, 0) => Ok(()),
            (None, bytes) => write!(f, ", with {bytes} bytes"),
            (Some(root), 0) => write!(f, ", with root {root}"),
            (Some(root), bytes) => write!(f, ", with root {root} and {bytes} bytes"),
        }
    }
}

thread_local! {
    static TERMS: Cell<Terms> = const { Cell::new(Terms { root: None, bytes: 0 }) };
    static CURRENT: Cell<Call> = const { Cell::new(Call { name: "an MPI call", subject: 0 }) };
}

pub fn whole() -> Call {
    CURRENT.get()
}

pub fn terms() -> Terms {
    TERMS.get()
}

/// Runs `body` as a collective on these `terms`.
#[inline(always)]
pub fn on_terms<T>(terms: Terms, body: impl FnOnce() -> T) -> T {
    let outer = TERMS.replace(terms);
    let result = body();
    TERMS.set(outer);
    result
}

#[inline]
pub fn current() -> &'static str {
    CURRENT.get().name
}

/// Runs `body` as the call `name`. Calls nest: after one from a callback, the outer call is current again.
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
