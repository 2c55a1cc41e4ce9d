//! The protocol of a workspace: when a rank may read what another has written, and when it may write there again.
//!
//! All ranks take the same *steps* in the same order. In a step, each may write data, sets its flag, and then reads the
//! data of those whose flags it has seen. To set a flag is also to promise to have finished reading all earlier steps.
//!
//! Each rank has a ring of `FLAGS` flags and a ring of `CHUNKS` chunks, so it can run ahead of the others. Short data
//! takes only a part of a chunk, of which there is one for each flag.

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU64 as Counter;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sys::sync::AtomicU64;

/// The data that fits in a flag's cache line.
pub const INLINE: usize = 32;
/// The bits of a stamp that number the step. The others are a hash of all calls so far.
pub const STEP_MASK: u64 = u16::MAX as u64;

/// One rank's cache line for one step. Only that rank writes it.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Flag {
    data: UnsafeCell<[u8; INLINE]>,
    /// What [`prepare`](Self::prepare) stores to. Nobody reads it, so that is safe at any time.
    unread: AtomicU64,
    signature: [AtomicU64; 2],
    stamp: AtomicU64,
}

// SAFETY: the cell is only reached through a raw pointer, in an order that the stamps fix.
unsafe impl Sync for Flag {}

/// What a flag says about a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seen {
    NotYet,
    /// Its rank has taken the step, and perhaps many more.
    Set,
    /// Its rank has taken the step, after other calls than this rank has made.
    Differs,
}

impl Flag {
    #[inline(always)]
    pub fn data(&self) -> *mut u8 {
        self.data.get().cast()
    }

    #[inline(always)]
    pub fn set(&self, stamp: u64, signature: [u64; 2]) {
        self.signature[0].store(signature[0], Relaxed);
        self.signature[1].store(signature[1], Relaxed);
        // Pairs with the acquire in `stamp`.
        self.stamp.store(stamp, Release);
    }

    /// Brings the line to this core, so that setting the flag later does not wait for it.
    #[inline(always)]
    pub fn prepare(&self) {
        self.unread.store(0, Relaxed);
    }

    #[inline(always)]
    pub fn stamp(&self) -> u64 {
        self.stamp.load(Acquire)
    }

    /// `stamp` is this rank's own for the step.
    #[inline(always)]
    pub fn look(&self, stamp: u64) -> Seen {
        match self.stamp().wrapping_sub(stamp) {
            0 => Seen::Set,
            ahead if (ahead as i16) < 0 => Seen::NotYet,
            ahead if ahead as i16 == 0 => Seen::Differs,
            _ => Seen::Set,
        }
    }

    #[inline(always)]
    pub fn signature(&self) -> [u64; 2] {
        self.signature.each_ref().map(|word| word.load(Relaxed))
    }
}

/// Where a step's data lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Flag,
    PartOfChunk,
    Chunk,
}

/// One rank's private record of the steps. Calls use it one at a time, so it needs no atomic updates.
pub struct Cursor<const FLAGS: usize, const CHUNKS: usize> {
    /// The last step begun. The first has the number 1.
    step: Counter,
    /// A step that every rank is known to have taken.
    cleared: Counter,
    /// For each chunk, the step that all must have taken before a part of it is written, and before all of it is.
    part_free: [Counter; CHUNKS],
    whole_free: [Counter; CHUNKS],
}

impl<const FLAGS: usize, const CHUNKS: usize> Default for Cursor<FLAGS, CHUNKS> {
    fn default() -> Self {
        let zeroes = || std::array::from_fn(|_| Counter::new(0));
        Cursor { step: Counter::new(0), cleared: Counter::new(0), part_free: zeroes(), whole_free: zeroes() }
    }
}

impl<const FLAGS: usize, const CHUNKS: usize> Cursor<FLAGS, CHUNKS> {
    /// Begins the next step and gives its number, unless others may still read what it would overwrite. Then the error
    /// is the step that all have to take first.
    #[inline(always)]
    pub fn try_begin(&self, place: Place) -> Result<u64, u64> {
        let step = self.step.load(Relaxed) + 1;
        let data_free = match place {
            Place::Flag => 0,
            Place::PartOfChunk => self.part_free[step as usize % CHUNKS].load(Relaxed),
            Place::Chunk => self.whole_free[step as usize % CHUNKS].load(Relaxed),
        };
        if self.cleared.load(Relaxed) < data_free.max((step + 1).saturating_sub(FLAGS as u64)) {
            // Asking for half of the flags at once spares the next steps a look at everyone.
            return Err(data_free.max(step.saturating_sub(FLAGS as u64 / 2)));
        }
        self.step.store(step, Relaxed);
        self.note_use(step, place, step);
        Ok(step)
    }

    pub fn next_step(&self) -> u64 {
        self.step.load(Relaxed) + 1
    }

    /// Notes that some rank has data at `place` for `step`, which may be read up to the step `until`. Only data that
    /// has a whole chunk may be read after its own step.
    #[inline(always)]
    pub fn note_use(&self, step: u64, place: Place, until: u64) {
        if place != Place::Flag {
            self.whole_free[step as usize % CHUNKS].store(until + 1, Relaxed);
        }
        if place == Place::Chunk {
            self.part_free[step as usize % CHUNKS].store(until + 1, Relaxed);
        }
    }

    /// Notes that every rank that reads this one's data has set its flag for `step`.
    #[inline(always)]
    pub fn note_cleared(&self, step: u64) {
        self.cleared.store(step, Relaxed);
    }
}
