//! What `sys::sync` offers, in loom's terms.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub use loom::sync::atomic::{AtomicPtr, AtomicU64, fence};
use loom::sync::{Condvar, MutexGuard};

#[derive(Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

/// A word with the kernel's queue of its sleepers.
#[derive(Default)]
pub struct AtomicU32 {
    word: loom::sync::atomic::AtomicU32,
    queue: Mutex<()>,
    sleepers: Condvar,
}

impl std::ops::Deref for AtomicU32 {
    type Target = loom::sync::atomic::AtomicU32;

    fn deref(&self) -> &Self::Target {
        &self.word
    }
}

pub fn futex_wait(word: &AtomicU32, expected: u32, _limit: Option<Duration>) {
    let queue = word.queue.lock();
    if word.load(Relaxed) == expected {
        drop(word.sleepers.wait(queue));
    }
}

pub fn futex_wake(word: &AtomicU32) {
    let _queue = word.queue.lock();
    word.sleepers.notify_all();
}
