//! Copies straight between two neighbours' buffers, which the two may share out between them.
//!
//! A [`Claim`] is a word in the receiver's station that counts the chunks of one copy not yet taken. Both sides take
//! from it, so a busy side simply takes none.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::node::Node;
use super::port::Port;
use super::station::CLAIMS;
use crate::datatype::Buffer;
use crate::process::Process;
use crate::sys::cross_memory::{self, Direction};

/// The address of a contiguous buffer in a neighbour's memory.
#[derive(Clone, Copy, Debug)]
pub struct Remote {
    pub process: Process,
    pub address: u64,
}

impl Node {
    /// Whether single copies with `process` are worth a try.
    pub fn may_copy_with(&self, process: Process) -> bool {
        let Some(place) = self.place_of(process) else { return false };
        let ours = self.desk(self.place()).pid_namespace.load(Relaxed);
        place == self.place() || (ours != 0 && ours == self.desk(place).pid_namespace.load(Relaxed))
    }

    /// Copies `range` of the `remote` buffer to the same range of the contiguous `local` one, or the other way. After
    /// a refusal by the kernel this process is asked for no more single copies.
    #[must_use]
    pub fn copy(&self, direction: Direction, local: &Buffer, remote: Remote, range: Range<usize>) -> bool {
        let (Some(base), Some(place)) = (local.contiguous(), self.place_of(remote.process)) else { return false };
        assert!(range.end <= local.len());
        let (here, there) = (base.wrapping_add(range.start), remote.address.wrapping_add(range.start as u64));
        if place == self.place() && direction == Direction::Read {
            // SAFETY: the address is that of our own pending send, which holds the range and outlives this copy.
            unsafe { std::ptr::copy(there as *const u8, here, range.len()) };
            return true;
        }
        let pid = self.desk(place).pid.load(Relaxed);
        // SAFETY: the range lies within the buffer.
        let outcome = unsafe { cross_memory::copy(direction, pid, here, there, range.len()) };
        // Memory that the kernel cannot pin, such as a device's, says nothing about other buffers.
        if outcome.as_ref().is_err_and(|error| error.raw_os_error() != Some(libc::EFAULT)) {
            self.desk(self.place()).pid_namespace.store(0, Relaxed);
        }
        outcome.is_ok()
    }
}

/// The word is 24 bits of a serial number, so that a late sender takes nothing from a later copy, then 20 bits each of
/// the first free chunk and the end of the free chunks.
pub struct Claim {
    word: &'static AtomicU64,
    serial: u32,
}

const CHUNK_BITS: u32 = 20;
const CHUNK_MASK: u64 = (1 << CHUNK_BITS) - 1;
const SERIAL_MASK: u32 = (1 << 24) - 1;

impl Claim {
    /// Takes the first free chunk.
    pub fn take_front(&self) -> Option<usize> {
        self.take(|word| word + (1 << CHUNK_BITS)).map(|word| (word >> CHUNK_BITS & CHUNK_MASK) as usize)
    }

    /// Takes the last free chunk.
    pub fn take_back(&self) -> Option<usize> {
        self.take(|word| word - 1).map(|word| (word & CHUNK_MASK) as usize - 1)
    }

    pub fn has_free(&self) -> bool {
        self.offers(self.word.load(Relaxed))
    }

    fn take(&self, change: impl Fn(u64) -> u64) -> Option<u64> {
        self.word.fetch_update(Relaxed, Relaxed, |word| self.offers(word).then(|| change(word))).ok()
    }

    fn offers(&self, word: u64) -> bool {
        (word >> (2 * CHUNK_BITS)) as u32 == self.serial && Self::counts_free(word)
    }

    fn counts_free(word: u64) -> bool {
        word >> CHUNK_BITS & CHUNK_MASK < word & CHUNK_MASK
    }

    /// The number by which the sender finds this claim.
    pub fn serial(&self) -> u32 {
        self.serial
    }
}

impl Port {
    /// Offers `chunks` to both sides. Copies take the claim words in turn, and this one gets none while an earlier copy
    /// still needs it, or if it has too many chunks.
    pub fn offer_claim(&mut self, chunks: Range<usize>) -> Option<Claim> {
        const _: () = assert!((SERIAL_MASK as usize + 1).is_multiple_of(CLAIMS));
        self.claims_offered = (self.claims_offered + 1) & SERIAL_MASK;
        let serial = self.claims_offered;
        let word = self.own_station().claim_word(serial as usize);
        if Claim::counts_free(word.load(Relaxed)) || chunks.end > CHUNK_MASK as usize {
            return None;
        }
        word.store(
            (serial as u64) << (2 * CHUNK_BITS) | (chunks.start as u64) << CHUNK_BITS | chunks.end as u64,
            Relaxed,
        );
        Some(Claim { word, serial })
    }

    /// The claim that the neighbour `receiver` offered under `serial`.
    pub fn find_claim(&mut self, receiver: Process, serial: u32) -> Claim {
        Claim { word: self.station_of(receiver).claim_word(serial as usize), serial }
    }
}
