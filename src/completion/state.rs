//! A request's state: whether it is free, pending or complete, and which waiter its completion wakes.
//!
//! Each side stores only to its own field, so no step is an atomic update. The completer sets the phase and then reads
//! the waiter, and a waiter does the converse. One of them sees the other's store if both hold the same lock, or else if
//! both fence.

use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::waiter::{Cause, Waiter};
use crate::sys::sync::{AtomicPtr, AtomicU8, fence};

const FREE: u8 = 0;
const PENDING: u8 = 1;
pub const COMPLETE: u8 = 2;

/// Stands in for the waiter of a request that its owner has given up. Its pool takes it back once it is complete.
const ABANDONED: *mut Waiter = ptr::dangling_mut();

/// What keeps a completer and a waiter from missing each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ordered {
    /// Both hold the lock of the request's worker.
    ByLock,
    ByFence,
}

/// The two fields of a record that make up its state.
#[derive(Clone, Copy)]
pub struct State<'a> {
    pub phase: &'a AtomicU8,
    pub waiter: &'a AtomicPtr<Waiter>,
}

impl State<'_> {
    /// Pairs with [`release`](Self::release).
    #[inline(always)]
    pub fn is_free(self) -> bool {
        self.phase.load(Acquire) == FREE
    }

    #[inline(always)]
    pub fn begin(self) {
        self.waiter.store(null_mut(), Relaxed);
        self.phase.store(PENDING, Relaxed);
    }

    /// Pairs with [`complete`](Self::complete).
    #[inline(always)]
    pub fn is_complete(self) -> bool {
        self.phase.load(Acquire) == COMPLETE
    }

    /// Publishes the result, and wakes the waiter.
    #[inline(always)]
    pub fn complete(self, ordered: Ordered) {
        self.phase.store(COMPLETE, Release);
        if ordered == Ordered::ByFence {
            fence(SeqCst);
        }
        let waiter = self.waiter.load(Acquire);
        if !waiter.is_null() && waiter != ABANDONED {
            std::hint::cold_path();
            // SAFETY: any other value is a `&'static Waiter` from `watch`.
            unsafe { &*waiter }.wake(Cause::Event);
        }
    }

    /// Has completion wake `waiter`. Returns whether the request is still pending.
    #[inline]
    pub fn watch(self, waiter: &'static Waiter, ordered: Ordered) -> bool {
        self.waiter.store(ptr::from_ref(waiter).cast_mut(), Release);
        if ordered == Ordered::ByFence {
            fence(SeqCst);
        }
        !self.is_complete()
    }

    /// The waiting side gives up a request that may still be pending.
    pub fn abandon(self) {
        self.waiter.store(ABANDONED, Release);
    }

    /// Whether both sides are done with an abandoned request.
    pub fn is_reclaimable(self) -> bool {
        self.waiter.load(Acquire) == ABANDONED && self.is_complete()
    }

    #[inline(always)]
    pub fn release(self) {
        self.phase.store(FREE, Release);
    }
}
