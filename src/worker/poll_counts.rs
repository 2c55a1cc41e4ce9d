//! All that a test does for the search for [threads that only poll](super::polls): it counts down, or notes that something has moved.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use crate::sys::threads::threaded;

thread_local! {
    static COUNTDOWN: Cell<u32> = const { Cell::new(0) };
}

#[derive(Default)]
pub struct PollCounts {
    /// For a program with one thread in the library. Several would fight over it, so each has its own.
    countdown: AtomicU32,
    has_moved: AtomicBool,
    /// How many looks have found that set.
    moves: AtomicU32,
}

impl PollCounts {
    /// Counts a test that has found nothing. Returns whether the count has run out.
    #[inline(always)]
    pub fn count(&self) -> bool {
        if threaded() {
            return COUNTDOWN.with(|left| left.replace(left.get().wrapping_sub(1))) == 0;
        }
        let left = self.countdown.load(Relaxed);
        self.countdown.store(left.wrapping_sub(1), Relaxed);
        left == 0
    }

    #[inline(always)]
    pub fn note_move(&self) {
        if !self.has_moved.load(Relaxed) {
            self.has_moved.store(true, Relaxed);
        }
    }

    /// Has the count run out after `stride` more tests.
    pub fn restart(&self, stride: u32) {
        if threaded() { COUNTDOWN.set(stride - 1) } else { self.countdown.store(stride - 1, Relaxed) }
    }

    /// A count that changes if a test has moved anything since the last call.
    pub fn moves(&self) -> u32 {
        let new = u32::from(self.has_moved.swap(false, Relaxed));
        self.moves.fetch_add(new, Relaxed).wrapping_add(new)
    }
}
