//! The MPI call that each thread is in, for reports of hangs and mismatches, and the observer that may see every call.

use std::cell::Cell;
use std::fmt;
use std::sync::OnceLock;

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

/// Which function the program called, and from where.
#[derive(Clone, Copy)]
pub struct CallSite {
    /// The name in C.
    pub function: &'static str,
    /// An address in the program's code, also if that is Fortran. It is 0 if unknown.
    pub return_address: usize,
}

/// Sees each call of a function that returns an error code, on the calling thread and with no lock held.
///
/// Calls from callbacks nest within the outer call. One that ends the job has no `end`. The call that starts MPI is the
/// first to be seen, and gets its `begin` only when its work is done.
pub trait Observer: Sync {
    fn begin(&self, site: CallSite);
    fn end(&self, site: CallSite, code: i32);
}

static OBSERVER: OnceLock<&'static dyn Observer> = OnceLock::new();

/// Installs the process's observer, unless it has one. This must come before the engine starts.
pub fn set_observer(observer: &'static dyn Observer) {
    OBSERVER.get_or_init(|| observer);
}

pub fn observer() -> Option<&'static dyn Observer> {
    OBSERVER.get().copied()
}
