//! What `sys::sync` offers, in loom's terms.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::atomic::Ordering::{self, Relaxed, SeqCst};
use std::time::Duration;

pub use loom::hint::spin_loop;
pub use loom::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64, fence};
use loom::sync::{Condvar, MutexGuard};
pub use loom::thread::yield_now;

#[derive(Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

#[derive(Default)]
pub struct AtomicUsize(loom::sync::atomic::AtomicUsize);

impl AtomicUsize {
    /// Stores nothing if the value is there already. Loom does not order a swap before a concurrent plain store, so
    /// after a failed attempt on a spin lock it would let the release get lost, which no processor does.
    pub fn swap(&self, new: usize, order: Ordering) -> usize {
        self.0.fetch_update(order, Relaxed, |old| (old != new).then_some(new)).unwrap_or(new)
    }
}

impl Deref for AtomicUsize {
    type Target = loom::sync::atomic::AtomicUsize;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A word with the kernel's queue of its sleepers.
#[derive(Default)]
pub struct AtomicU32 {
    word: loom::sync::atomic::AtomicU32,
    queue: Mutex<()>,
    sleepers: Condvar,
}

impl Deref for AtomicU32 {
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

/// Loom has no `membarrier`. Together the two halves promise what two full fences do.
pub fn light_fence() {
    fence(SeqCst);
}

pub fn heavy_fence() {
    fence(SeqCst);
}

pub use heavy_fence as heavy_fence_across_processes;

loom::thread_local! {
    static THREAD_ID: Cell<Option<usize>> = Cell::new(None);
}

/// A model chooses the ids, so that it can give a new thread that of one which has ended.
pub fn set_thread_id(id: usize) {
    THREAD_ID.with(|cell| cell.set(Some(id)));
}

pub fn thread_id() -> usize {
    THREAD_ID.with(Cell::get).expect("the model has given this thread an id")
}
