//! A doorbell, or event count: the handshake between a sleeper and its wakers, in one word that may be shared memory.
//!
//! A sleeper arms the doorbell, looks once more for what it awaits, and sleeps. A waker stores what is awaited, and
//! wakes. Each side stores and then loads, so each needs a full fence: then the sleeper sees the store, or the waker sees
//! the armed doorbell. Waking changes the count, so a sleep on a count from before that returns at once.

use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::time::Duration;

use crate::sys::sync::{AtomicU32, fence, futex_wait, futex_wake};

const ARMED: u32 = 1;
/// Set where sleepers do not fence on the wakers' behalf with `membarrier`.
const WAKERS_FENCE: u32 = 2;
const ONE_EVENT: u32 = 4;

/// All zeroes is a doorbell that nobody has armed.
#[derive(Default)]
#[repr(C)]
pub struct Doorbell(AtomicU32);

/// The state of a doorbell when it was armed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventCount(u32);

impl EventCount {
    pub fn to_bits(self) -> u32 {
        self.0
    }
}

impl Doorbell {
    pub fn arm(&self) -> EventCount {
        let count = EventCount(self.0.fetch_or(ARMED, SeqCst) | ARMED);
        fence(SeqCst);
        count
    }

    /// The present count, unless there has been a wake-up since the doorbell was last armed.
    pub fn armed(&self) -> Option<EventCount> {
        Some(EventCount(self.0.load(SeqCst))).filter(|count| count.0 & ARMED != 0)
    }

    /// Sleeps unless there has been a wake-up since `count` was taken. It may return early.
    pub fn sleep(&self, count: EventCount, limit: Option<Duration>) {
        futex_wait(&self.0, count.0, limit);
    }

    /// Wakes whoever sleeps here. All that the caller has stored is visible to them.
    #[inline(never)]
    pub fn wake(&self) {
        fence(SeqCst);
        let disarm = |word: u32| (word & ARMED != 0).then(|| (word & !ARMED).wrapping_add(ONE_EVENT));
        if self.0.fetch_update(Release, Relaxed, disarm).is_ok() {
            futex_wake(&self.0);
        }
    }

    /// [`wake`](Self::wake) at the price of one load. The sleepers must run a `membarrier` after arming, unless
    /// [`require_fence`](Self::require_fence) has been called.
    #[inline(always)]
    pub fn notify(&self) {
        std::sync::atomic::compiler_fence(SeqCst);
        if self.0.load(Relaxed) & (ARMED | WAKERS_FENCE) != 0 {
            self.wake();
        }
    }

    /// Makes every [`notify`](Self::notify) a full [`wake`](Self::wake).
    pub fn require_fence(&self) {
        self.0.fetch_or(WAKERS_FENCE, SeqCst);
    }
}
