//! The shared memory of a board: a header, then each rank's ring of lines, then each rank's ring of chunks.
//!
//! Only its rank writes a line. The last rank to let go of the memory returns it to the system.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use crate::datatype::{Buffer, Span};
use crate::node::Node;
use crate::sys::segment::{Mapping, Shared};

/// How many steps a rank may run ahead of the slowest.
pub const LINES: usize = 32;
/// The same, for steps whose data does not fit in a line.
pub const CHUNKS: usize = 4;
pub const CHUNK: usize = 64 << 10;
/// The data that fits in a line.
pub const INLINE: usize = 32;

/// How many boards this process has.
static ATTACHED: AtomicUsize = AtomicUsize::new(0);

#[repr(C, align(128))]
struct Header {
    users: AtomicU32,
    mismatch_reported: AtomicU32,
}

/// One rank's part in one step. The stamp is written last, and publishes the rest and any chunk.
#[repr(C, align(64))]
pub struct Line {
    data: UnsafeCell<[u8; INLINE]>,
    /// Never read, so its rank may store to it at any time.
    pub claim: AtomicU64,
    pub word: AtomicU64,
    pub size: AtomicU64,
    pub stamp: AtomicU64,
}

// SAFETY: only atomics.
unsafe impl Shared for Header {}
// SAFETY: the cell is only reached through raw pointers, in an order that the stamps fix.
unsafe impl Sync for Line {}

pub struct Memory {
    mapping: Mapping,
    ranks: usize,
    node: &'static Node,
    offset: u64,
}

impl Memory {
    fn chunks_start(ranks: usize) -> usize {
        (size_of::<Header>() + ranks * LINES * size_of::<Line>()).next_multiple_of(4096)
    }

    fn len(ranks: usize) -> usize {
        Memory::chunks_start(ranks) + ranks * CHUNKS * CHUNK
    }

    /// Makes a board's memory, if there is enough and this process has fewer than `most` boards.
    pub fn create(node: &'static Node, ranks: usize, most: usize) -> Option<Memory> {
        let region = (ATTACHED.load(Relaxed) < most).then(|| node.memory.allocate(Memory::len(ranks)).ok())??;
        let memory = Memory::attach(node, region.offset(), ranks, most)?;
        std::mem::forget(region);
        Some(memory)
    }

    /// Maps the memory that a neighbour made and still holds.
    pub fn attach(node: &'static Node, offset: u64, ranks: usize, most: usize) -> Option<Memory> {
        let mapping = (ATTACHED.load(Relaxed) < most).then(|| node.memory.map(offset, Memory::len(ranks)).ok())??;
        let memory = Memory { mapping, ranks, node, offset };
        ATTACHED.fetch_add(1, Relaxed);
        memory.header().users.fetch_add(1, AcqRel);
        Some(memory)
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    fn header(&self) -> &Header {
        &self.mapping.view(0, 1)[0]
    }

    pub fn mismatch_reported(&self) -> &AtomicU32 {
        &self.header().mismatch_reported
    }

    #[inline(always)]
    pub fn line(&self, rank: usize, step: u64) -> &Line {
        assert!(rank < self.ranks);
        // SAFETY: the mapping holds these lines, aligned, for each rank, and any contents are a valid line.
        unsafe {
            &*self.mapping.address().add(size_of::<Header>()).cast::<Line>().add(rank * LINES + step as usize % LINES)
        }
    }

    /// The first `len` bytes of a rank's chunk, or with no chunk, of its line. The span must not outlive the board.
    #[inline(always)]
    pub fn data(&self, rank: usize, step: u64, chunk: Option<usize>, len: usize) -> Span {
        let address = match chunk {
            None => {
                assert!(len <= INLINE);
                self.line(rank, step).data.get().cast()
            }
            Some(chunk) => {
                assert!(rank < self.ranks && chunk < CHUNKS && len <= CHUNK);
                self.mapping.address().wrapping_add(Memory::chunks_start(self.ranks) + (rank * CHUNKS + chunk) * CHUNK)
            }
        };
        // SAFETY: the bytes are within the mapping, and the board's algorithms only use them while they borrow it.
        unsafe { Span::new(address, len) }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        ATTACHED.fetch_sub(1, Relaxed);
        if self.header().users.fetch_sub(1, AcqRel) == 1 {
            drop(self.node.memory.adopt(self.offset, self.mapping.size()));
        }
    }
}

/// A rank's private room for the intermediate results of reductions.
pub struct Scratch(Buffer);

impl Scratch {
    pub fn new(len: usize) -> Option<Scratch> {
        Buffer::scratch(len).ok().map(Scratch)
    }

    /// The span must not outlive the board.
    #[inline(always)]
    pub fn part(&self, offset: usize, len: usize) -> Span {
        // SAFETY: we own these bytes, and the board's algorithms only use them while they borrow it.
        let whole = self.0.contiguous().map(|address| unsafe { Span::new(address, self.0.len()) });
        whole.and_then(|whole| whole.within(offset, len)).expect("the scratch has room for all temporaries")
    }

    #[inline(always)]
    pub fn whole(&self) -> Buffer {
        self.part(0, self.0.len()).into()
    }
}
