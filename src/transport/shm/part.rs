//! One side's part in a bulk transfer.

use std::ops::Range;

use super::claim::{Claim, End};
use super::control::Numbers;
use crate::datatype::Buffer;
use crate::job::Peer;
use crate::node::RemoteBuffer;
use crate::sys::cross_memory::Direction;

/// The bytes in a unit of a claim.
pub const UNIT: usize = 8 << 10;

/// The bytes that one side moves: a range of its own, then whatever it can claim.
///
/// A part touches its buffer only after taking some bytes, which proves the transfer unfinished.
pub struct Part {
    pub direction: Direction,
    pub numbers: Numbers,
    pub peer: Peer,
    pub buffer: Buffer,
    pub own: Range<usize>,
    pub claim: Option<(Claim<'static>, End)>,
    /// The peer's buffer, if single copies may be tried.
    pub remote: Option<RemoteBuffer>,
}

impl Part {
    pub fn has_more(&self) -> bool {
        !self.own.is_empty() || self.claim.is_some_and(|(claim, _)| claim.has_free())
    }

    /// Takes up to `most` bytes, a multiple of the unit.
    pub fn take(&mut self, most: usize) -> Option<Range<usize>> {
        if !self.own.is_empty() {
            let start = self.own.start;
            self.own.start = self.own.end.min(start + most);
            return Some(start..self.own.start);
        }
        let units = self.claim.and_then(|(claim, end)| claim.take(end, most / UNIT))?;
        Some(self.buffer.len().min(units.start * UNIT)..self.buffer.len().min(units.end * UNIT))
    }

    /// Undoes the last [`take`](Self::take), except that the bytes stay ours.
    pub fn put_back(&mut self, range: Range<usize>) {
        self.own = range.start..if self.own.is_empty() { range.end } else { self.own.end };
    }

    /// A part of the sender's that streams `range`.
    pub fn stream(numbers: Numbers, peer: Peer, buffer: &Buffer, range: Range<usize>) -> Part {
        let buffer = buffer.clone();
        Part { direction: Direction::Write, numbers, peer, buffer, own: range, claim: None, remote: None }
    }
}
