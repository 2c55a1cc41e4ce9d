//! The memory that a process exposes through a window, and the check that an access lies within it.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;

use crate::base::error::Result;
use crate::datatype::{Buffer, Layout, Span};
use crate::error;

pub enum Memory {
    /// Offsets count from its start.
    Fixed(Buffer),
    /// Offsets are addresses.
    Attached(Mutex<Attached>),
}

impl Memory {
    /// The address that offsets count from.
    pub fn address(&self) -> usize {
        match self {
            Memory::Fixed(memory) => memory.contiguous().map_or(0, <*mut u8>::addr),
            Memory::Attached(_) => 0,
        }
    }

    /// The bytes that `layout` selects around `offset`, unless one of them is not exposed.
    #[inline]
    pub fn select(&self, offset: isize, layout: Layout) -> Option<Buffer> {
        match self {
            Memory::Fixed(memory) => memory.select(offset, layout),
            Memory::Attached(attached) => attached.lock().select(layout.shift(offset)?),
        }
    }

    /// The `len` bytes from `offset` on, unless one of them is not exposed.
    #[inline]
    pub fn run(&self, offset: isize, len: usize) -> Option<Buffer> {
        match self {
            Memory::Fixed(memory) => within(memory, offset, len),
            Memory::Attached(_) => self.select(offset, Layout::run(isize::try_from(len).ok()? as usize)),
        }
    }
}

/// The `len` bytes of `memory` from `offset` on, if it has them.
#[inline(always)]
pub fn within(memory: &Buffer, offset: isize, len: usize) -> Option<Buffer> {
    (len <= memory.len().checked_sub(offset as usize)?).then(|| memory.slice(offset as usize, len))
}

/// The packed bytes of `buffer` from `offset` on. For a buffer made from a span this is one instruction.
#[inline(always)]
pub fn load<const N: usize>(buffer: &Buffer, offset: usize) -> [u8; N] {
    let Some(span) = buffer.span() else {
        let mut bytes = [0; N];
        buffer.read(offset, &mut bytes);
        return bytes;
    };
    // SAFETY: the bytes lie in the buffer.
    unsafe { span.within(offset, N).expect(INSIDE).address().cast::<[u8; N]>().read() }
}

/// Writes the packed bytes of `buffer` from `offset` on, as cheaply as [`load`] reads them.
#[inline(always)]
pub fn store<const N: usize>(buffer: &Buffer, offset: usize, bytes: [u8; N]) {
    match buffer.span() {
        // SAFETY: the bytes lie in the buffer.
        Some(span) => unsafe { span.within(offset, N).expect(INSIDE).address().cast::<[u8; N]>().write(bytes) },
        None => buffer.write(offset, &bytes),
    }
}

const INSIDE: &str = "a word lies within its buffer";

/// The regions of a dynamic window. They do not overlap.
#[derive(Default)]
pub struct Attached {
    /// The end of each, by its start.
    regions: BTreeMap<usize, usize>,
    /// How many regions of no bytes start at each address.
    empty: BTreeMap<usize, usize>,
}

impl Attached {
    /// It takes a span because a buffer might own its memory, and free it while it is attached.
    pub fn attach(&mut self, region: Span) -> Result<()> {
        let (start, size) = (region.address().expose_provenance(), region.size());
        if size == 0 {
            *self.empty.entry(start).or_default() += 1;
            return Ok(());
        }
        let end = start.checked_add(size).ok_or_else(|| error!(RmaAttach, "size is {size}, which overflows base"))?;
        if let Some((other, other_end)) = self.regions.range(..end).next_back().filter(|&(_, &end)| end > start) {
            return Err(error!(
                RmaAttach,
                "base and size give {start:#x} to {end:#x}, but {other:#x} to {other_end:#x} is already attached"
            ));
        }
        self.regions.insert(start, end);
        Ok(())
    }

    pub fn detach(&mut self, start: usize) -> Result<()> {
        match self.empty.remove(&start) {
            Some(1) => {}
            Some(count) => drop(self.empty.insert(start, count - 1)),
            None if self.regions.remove(&start).is_some() => {}
            None => return Err(error!(Base, "base is {start:#x}, where no attached region starts")),
        }
        Ok(())
    }

    /// Whether regions, perhaps adjacent ones, cover all of `bytes`.
    fn covers(&self, bytes: Range<isize>) -> bool {
        let (Ok(mut start), end) = (usize::try_from(bytes.start), bytes.end as usize) else { return false };
        while start < end {
            match self.regions.range(..=start).next_back() {
                Some((_, &region_end)) if region_end > start => start = region_end,
                _ => return false,
            }
        }
        true
    }

    fn select(&self, layout: Layout) -> Option<Buffer> {
        let exposed = self.covers(layout.span())
            || layout.runs(0..layout.size()).all(|(start, len)| self.covers(start..start + len as isize));
        // SAFETY: every byte lies in an attached span, whose maker vouches for all that is derived from it.
        exposed.then(|| unsafe { Buffer::with_layout(std::ptr::null_mut(), layout) })
    }
}
