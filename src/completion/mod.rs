//! The record behind each request, and the one word through which it completes.
//!
//! Two parties hold a record: the side that does the work ([`Pending`]) and the side that waits ([`Watched`]).
//! Each handle is unique and is consumed when its part is over, so use after free does not compile. Records are never
//! unmapped, so a program's stale handle leads to an error and not to a wild pointer.

mod record;
mod status;
mod table;
mod word;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub use record::{Awaited, Pending, Record, Watched};
pub use status::{Outcome, Status};
pub use table::{Key, Records, find};

static THREADED: AtomicBool = AtomicBool::new(false);

/// Whether several threads may be inside the library at once. If not, workers take no lock, and their requests
/// complete by a plain store.
#[inline(always)]
pub fn threaded() -> bool {
    THREADED.load(Relaxed)
}

/// Turns [`threaded`] on for good. No other thread may be inside the library unless it was on already.
pub fn allow_threads() {
    THREADED.store(true, Relaxed);
}
