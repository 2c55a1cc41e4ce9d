//! Who waits for one rank's next flag in a large workspace, so that it wakes only those.
//!
//! A waiter enters itself, and then looks at the flag again. The rank sets its flag, and then takes the entries. Each side
//! has a full fence in between, so the waiter sees the flag or the rank sees the waiter.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

use crate::sys::segment::Shared;

/// The most ranks for which a chunk has a cache line each.
pub const MOST_RANKS: usize = crate::coll::plan::CHUNK / 64;

/// A bit for each rank.
#[repr(C, align(128))]
pub struct Waiters([AtomicU64; MOST_RANKS / 64]);

// SAFETY: only atomics.
unsafe impl Shared for Waiters {}

impl Waiters {
    /// Returns false if `rank` had an entry already.
    pub fn enter(&self, rank: usize) -> bool {
        let (word, bit) = (&self.0[rank / 64], 1 << (rank % 64));
        let is_new = word.load(Relaxed) & bit == 0;
        if is_new {
            word.fetch_or(bit, Relaxed);
            fence(SeqCst);
        }
        is_new
    }

    /// Removes the entries of the first so many `ranks`, and has each woken.
    pub fn take(&self, ranks: usize, wake: impl Fn(usize)) {
        fence(SeqCst);
        for (index, word) in self.0[..ranks.div_ceil(64)].iter().enumerate().filter(|(_, word)| word.load(Relaxed) != 0)
        {
            let mut bits = word.swap(0, SeqCst);
            while bits != 0 {
                wake(64 * index + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
        }
    }
}
