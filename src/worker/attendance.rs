//! What the program's threads and the progress thread know of each other.
//!
//! The program says when it has started an operation, and when it is in the library to make progress itself. Neither
//! costs it more than a load or a store, except for a long transfer, where it also times how long it stays away.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use crate::sys::clock;

/// A shorter transfer takes less time than waking the progress thread for it would.
pub const LONG_TRANSFER: usize = 256 << 10;
/// Beside this one, waking the thread in vain costs nothing to speak of.
const VERY_LONG_TRANSFER: usize = 8 << 20;
/// A program that waits for a long transfer sooner than this gains too little from progress in the background.
const LONG_ABSENCE: Duration = Duration::from_micros(150);
/// After a long absence, the progress thread is handed the transfers until so many short ones have followed.
const HAND_OVERS: u8 = 2;

/// The progress thread's two duties, each of which asks on its own schedule whether the program has been there.
#[derive(Clone, Copy)]
pub enum Duty {
    OneSided = 1,
    StartedOperations = 2,
}

#[derive(Default)]
pub struct ProgressThread {
    pub handle: Mutex<Option<JoinHandle<()>>>,
    pub id: AtomicUsize,
    pub stopping: AtomicBool,
}

#[derive(Default)]
pub struct Attendance {
    /// A bit for each duty, set since the progress thread last asked if the program has made progress.
    attended: CachePadded<AtomicU8>,
    /// Whether the progress thread will look at started operations without being woken.
    pub is_on_call: AtomicBool,
    /// Asks it to look very soon.
    pub hand_over: AtomicBool,
    /// When the program started a long transfer, in nanoseconds, if it has not made progress since. Otherwise zero.
    left_at: AtomicU64,
    hand_overs_left: AtomicU8,
}

impl Attendance {
    #[inline(always)]
    pub fn note_progress(&self) {
        self.attended.store(u8::MAX, Relaxed);
    }

    /// Whether the program has made progress since the last call for this duty.
    pub fn take_attended(&self, duty: Duty) -> bool {
        self.attended.fetch_and(!(duty as u8), Relaxed) & duty as u8 != 0
    }

    /// Returns whether the program is expected to stay away, so that the transfer had better be handed over.
    pub fn note_long_transfer(&self, bytes: usize) -> bool {
        let is_first = self.left_at.load(Relaxed) == 0;
        if is_first {
            self.left_at.store(clock::monotonic().as_nanos() as u64, Relaxed);
        }
        bytes >= VERY_LONG_TRANSFER || (is_first && self.hand_overs_left.load(Relaxed) > 0)
    }

    /// Comes at the start of each wait or test.
    #[inline(always)]
    pub fn note_return(&self) {
        if self.left_at.load(Relaxed) != 0 {
            self.judge_absence();
        }
    }

    #[cold]
    fn judge_absence(&self) {
        let absence = clock::monotonic().saturating_sub(Duration::from_nanos(self.left_at.swap(0, Relaxed)));
        let left =
            if absence >= LONG_ABSENCE { HAND_OVERS } else { self.hand_overs_left.load(Relaxed).saturating_sub(1) };
        self.hand_overs_left.store(left, Relaxed);
    }

    /// The progress thread has finished all operations, so the program may well not have to wait for them.
    pub fn note_finished_in_absence(&self) {
        if self.left_at.swap(0, Relaxed) != 0 {
            self.hand_overs_left.store(HAND_OVERS, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::coroutine::TIME;

    #[test]
    fn transfers_are_handed_over_only_while_the_program_stays_away() {
        let (attendance, mut now) = (Attendance::default(), Duration::from_secs(1));
        let hands_over = |absence: u64| {
            TIME.set(Some(now));
            let first = attendance.note_long_transfer(LONG_TRANSFER);
            assert!(!attendance.note_long_transfer(LONG_TRANSFER));
            now += Duration::from_micros(absence);
            TIME.set(Some(now));
            attendance.note_return();
            first
        };
        assert_eq!([1, 900, 900, 1, 1, 1].map(hands_over), [false, false, true, true, true, false]);
    }
}
