//! Copies of send buffers that overlap their receive buffers, so that the algorithms never see an overlap.

use std::ops::Range;

use crate::base::error::Result;
use crate::base::leniency::{self, Bending};
use crate::coll::Blocks;
use crate::datatype::Buffer;

/// Each copy that stands in for a send buffer, and that buffer.
#[derive(Default)]
pub struct Staging(Vec<(Buffer, Buffer)>);

impl Staging {
    /// Fills the copies. It comes before each start of the collective.
    #[inline]
    pub fn fill(&self) {
        self.0.iter().for_each(|(copy, original)| copy.copy_from(original));
    }

    /// Replaces `send` by a copy.
    #[cold]
    pub fn stage(&mut self, send: &mut Buffer) -> Result<()> {
        leniency::accept(Bending::AliasedBuffers);
        let copy = Buffer::scratch(send.len())?;
        self.0.push((copy.clone(), std::mem::replace(send, copy)));
        Ok(())
    }

    /// Replaces all the blocks of `send` by copies.
    #[cold]
    pub fn stage_all(&mut self, send: &mut Blocks) -> Result<()> {
        match send {
            Blocks::Even { whole, .. } | Blocks::Spaced { whole, .. } => self.stage(whole),
            Blocks::Listed(blocks) => blocks.iter_mut().try_for_each(|block| self.stage(block)),
        }
    }
}

/// Whether two buffers share memory. Of scattered ones it compares the first runs, which finds one buffer given twice.
#[inline(always)]
pub fn overlap(one: &Buffer, other: &Buffer) -> bool {
    let (one, other) = (first_run(one), first_run(other));
    one.start.max(other.start) < one.end.min(other.end)
}

#[inline(always)]
fn first_run(buffer: &Buffer) -> Range<usize> {
    #[inline(never)]
    fn of_scattered(buffer: &Buffer) -> (*mut u8, usize) {
        buffer.runs().next().unwrap_or_default()
    }
    let (start, len) = buffer.contiguous().map_or_else(|| of_scattered(buffer), |start| (start, buffer.len()));
    start.addr()..start.addr().saturating_add(len)
}

/// Whether a rank's `own` block overlaps the `blocks` of all ranks, other than by lying in its place among them.
#[inline]
pub fn is_misplaced(own: &Buffer, blocks: &Blocks, place: Option<usize>) -> bool {
    let overlaps = match blocks {
        Blocks::Even { whole, .. } | Blocks::Spaced { whole, .. } => overlap(own, whole),
        Blocks::Listed(blocks) => blocks.iter().any(|block| overlap(own, block)),
    };
    if !overlaps {
        return false;
    }
    leniency::accept(Bending::AliasedBuffers);
    own.contiguous().is_none() || place.is_none_or(|rank| blocks.of(rank).contiguous() != own.contiguous())
}
