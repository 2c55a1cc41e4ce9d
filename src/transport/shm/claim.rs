//! How the two sides of a bulk transfer share it out: through a word that holds the range of units not yet taken.
//!
//! Each side takes from one end whenever it is ready for more, so a side that is busy simply takes none. The word has 24
//! bits of a serial number, so that a late sender takes nothing from a later transfer, and then 20 bits each of the first
//! free unit and of the end of the free units.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use crate::sys::sync::AtomicU64;

const UNIT_BITS: u32 = 20;
const UNIT_MASK: u64 = (1 << UNIT_BITS) - 1;
pub const SERIALS: u32 = 1 << 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Front,
    Back,
}

#[derive(Clone, Copy)]
pub struct Claim<'a> {
    word: &'a AtomicU64,
    serial: u32,
}

fn free(word: u64) -> Range<u64> {
    word >> UNIT_BITS & UNIT_MASK..word & UNIT_MASK
}

impl<'a> Claim<'a> {
    /// The receiver offers `units`, unless an earlier transfer still needs the word or they are too many.
    pub fn open(word: &'a AtomicU64, serial: u32, units: Range<usize>) -> Option<Self> {
        let is_usable = free(word.load(Relaxed)).is_empty() && units.end <= UNIT_MASK as usize;
        let bits = u64::from(serial) << (2 * UNIT_BITS) | (units.start as u64) << UNIT_BITS | units.end as u64;
        is_usable.then(|| word.store(bits, Relaxed)).map(|()| Claim { word, serial })
    }

    /// The sender's view of what the receiver has opened under `serial`.
    pub fn join(word: &'a AtomicU64, serial: u32) -> Self {
        Claim { word, serial }
    }

    fn free_in(self, word: u64) -> Option<Range<u64>> {
        Some(free(word)).filter(|free| !free.is_empty() && (word >> (2 * UNIT_BITS)) as u32 == self.serial)
    }

    pub fn has_free(self) -> bool {
        self.free_in(self.word.load(Relaxed)).is_some()
    }

    /// Takes up to `most` units from one end of those that are free.
    pub fn take(self, end: End, most: usize) -> Option<Range<usize>> {
        let mut taken = 0..0;
        let shrink = |word| {
            let free = self.free_in(word)?;
            let count = (free.end - free.start).min(most as u64);
            taken = if end == End::Front { free.start..free.start + count } else { free.end - count..free.end };
            Some(if end == End::Front { word + (count << UNIT_BITS) } else { word - count })
        };
        self.word.fetch_update(Relaxed, Relaxed, shrink).ok().map(|_| taken.start as usize..taken.end as usize)
    }
}
