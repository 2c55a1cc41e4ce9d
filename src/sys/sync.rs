//! The primitives of the lock-free code. `crates/models` compiles that code over loom's versions of these names, so
//! what is checked is what ships.

pub use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, fence};
use std::time::Duration;

pub use parking_lot::Mutex;
use rustix::thread::futex::{self, Flags, Timespec};

/// Sleeps while `word` holds `expected`. It may return early, so callers check their condition again.
pub fn futex_wait(word: &AtomicU32, expected: u32, limit: Option<Duration>) {
    let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
    let _early = futex::wait(word, Flags::empty(), expected, limit.as_ref());
}

/// Wakes every thread, of any process, that sleeps on `word`.
pub fn futex_wake(word: &AtomicU32) {
    let _woken = futex::wake(word, Flags::empty(), i32::MAX as u32);
}
