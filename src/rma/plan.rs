//! Where the memory that the ranks of one node allocate lies in their commons. Every rank works out the same plan.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::Shape;
use super::commons::Commons;
use crate::base::error::Result;
use crate::datatype::Buffer;
use crate::job::Process;
use crate::node::Node;
use crate::sys::segment::page_size;

/// Keeps the memory of two ranks out of one pair of cache lines.
const APART: usize = 128;

/// What one rank asks for.
#[derive(Clone, Copy)]
pub struct Wish {
    pub shape: Shape,
    pub alignment: usize,
    pub contiguous: bool,
}

pub struct Plan {
    /// By seat. Each may yet move on by less than `slack` bytes.
    pub parts: Vec<Range<usize>>,
    /// An alignment beyond a page, or 0. Processes map the commons at different addresses, so each part's owner has to
    /// find the place for it.
    slack: usize,
    /// For contiguous parts, the seat of the rank that does so for all.
    aligner: Option<usize>,
    pub len: usize,
}

impl Plan {
    /// `None` if the sizes overflow.
    pub fn new(wishes: &[Wish]) -> Option<Plan> {
        let alignment = wishes.iter().map(|wish| wish.alignment).fold(APART, usize::max);
        let slack = if alignment > page_size() { alignment } else { 0 };
        let contiguous = wishes.iter().any(|wish| wish.contiguous);
        let (mut end, mut parts) = (Commons::front_size(wishes.len()), Vec::new());
        for &Wish { shape: Shape { size, .. }, .. } in wishes {
            let boundary = if size >= page_size() { page_size() } else { alignment.min(page_size()) };
            let start = if contiguous { end } else { end.checked_next_multiple_of(boundary)? };
            parts.push(start..start.checked_add(size)?);
            end = (start + size).checked_add(if contiguous { 0 } else { slack })?;
        }
        let aligner = contiguous.then(|| parts.iter().position(|part| !part.is_empty()).unwrap_or(0));
        let len = end.checked_add(if contiguous { slack } else { 0 })?;
        (len <= isize::MAX as usize).then_some(Plan { parts, slack, aligner, len })
    }

    /// Maps the commons at `offset`, and commits the share of the rank at `place`: the pages are then near its core.
    pub fn join(&self, node: &'static Node, processes: Box<[Process]>, place: usize, offset: u64) -> Result<Commons> {
        let start = if place == 0 { 0 } else { self.parts[place].start };
        let end = self.parts.get(place + 1).map_or(self.len, |next| next.start);
        let commons = Commons::join(node, processes, offset, self.len, start..end)?;
        if self.slack > 0 {
            let address = commons.part(self.parts[place].clone()).contiguous().map_or(0, <*mut u8>::addr);
            commons.own().skipped.store((address.wrapping_neg() % self.slack) as u64, Relaxed);
        }
        Ok(commons)
    }

    /// The memory of the rank at `place`, once that rank, or all of them if the parts are contiguous, has joined.
    pub fn part(&self, commons: &Commons, place: usize) -> Buffer {
        let skipped = commons.seat(self.aligner.unwrap_or(place)).skipped.load(Relaxed) as usize;
        commons.part(self.parts[place].start + skipped..self.parts[place].end + skipped)
    }
}
