//! The shared memory in which one worker receives: its queues, its share of the cells, and the claims of bulk transfers.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crossbeam_utils::CachePadded;

use super::ring::Ring;
use crate::launch::fatal::fatal;
use crate::node::Node;
use crate::sys::segment::{Mapping, Shared};

pub const SLOTS: usize = 256;
pub const CLAIMS: usize = 128;
/// The index of the shared queue among the rings. The fastboxes follow it.
pub const SHARED_QUEUE: usize = 0;
/// The largest payload that can always be sent once the receiver has read its queue, since it needs no cell.
pub const MAX_PAYLOAD: usize = 16 << 10;
/// The size of a cell. Each frame costs both sides a wait for a cache line, which shorter ones do not make up for.
pub const CELL: usize = 32 << 10;
/// How many cells each worker brings.
pub const CELLS: usize = 24;
const SHARED_ARENA: usize = 64 << 10;
/// What the arenas of the fastboxes take together, however many processes the node has.
const FASTBOX_ARENAS: usize = 512 << 10;
const MOST_FASTBOXES: usize = 16;

const _: () = assert!(2 * MAX_PAYLOAD <= FASTBOX_ARENAS / MOST_FASTBOXES, "a ring takes payloads of half its arena");

#[repr(C)]
struct Front {
    fastboxes_taken: CachePadded<AtomicU32>,
    claims: [CachePadded<AtomicU64>; CLAIMS],
    returns: CachePadded<[AtomicU32; CELLS]>,
}

// SAFETY: only atomics.
unsafe impl Shared for Front {}
// SAFETY: only atomics and cells of bytes.
unsafe impl Shared for Ring<SLOTS> {}

/// Shared bytes for payloads that do not fit a slot.
#[derive(Clone, Copy)]
pub struct Arena {
    pub base: *mut u8,
    pub len: usize,
}

// SAFETY: the memory is mapped for the life of the process, and the rings decide who may use which part of it.
unsafe impl Send for Arena {}

/// One worker's receive queues, mapped for the life of the process.
#[derive(Clone, Copy)]
pub struct Queues {
    memory: &'static Mapping,
    /// A node of few processes has few fastboxes, with large arenas.
    pub fastboxes: usize,
}

impl Queues {
    fn arenas_start(fastboxes: usize) -> usize {
        (size_of::<Front>() + (1 + fastboxes) * size_of::<Ring<SLOTS>>()).next_multiple_of(4096)
    }

    fn cells_start(fastboxes: usize) -> usize {
        Queues::arenas_start(fastboxes) + SHARED_ARENA + FASTBOX_ARENAS
    }

    fn front(self) -> &'static Front {
        &self.memory.view(0, 1)[0]
    }

    /// Takes a fastbox for good, if one is left, and returns the index of its ring.
    pub fn take_fastbox(self) -> Option<usize> {
        let next = |taken| (taken < self.fastboxes as u32).then_some(taken + 1);
        self.front().fastboxes_taken.fetch_update(Relaxed, Relaxed, next).ok().map(|taken| 1 + taken as usize)
    }

    pub fn ring(self, index: usize) -> (&'static Ring<SLOTS>, Arena) {
        let ring = &self.memory.view(size_of::<Front>(), 1 + self.fastboxes)[index];
        let each = FASTBOX_ARENAS / self.fastboxes;
        let (offset, len) =
            if index == SHARED_QUEUE { (0, SHARED_ARENA) } else { (SHARED_ARENA + (index - 1) * each, each) };
        (ring, Arena { base: self.memory.address().wrapping_add(Queues::arenas_start(self.fastboxes) + offset), len })
    }

    /// One of the cells that this worker has brought, whoever holds it now.
    #[inline]
    pub fn cell(self, index: usize) -> Arena {
        let offset = Queues::cells_start(self.fastboxes) + index % CELLS * CELL;
        Arena { base: self.memory.address().wrapping_add(offset), len: CELL }
    }

    /// The words in which receivers give this worker a cell for each that it has sent them.
    #[inline]
    pub fn returns(self) -> &'static [AtomicU32; CELLS] {
        &self.front().returns
    }

    pub fn claim_word(self, index: usize) -> &'static AtomicU64 {
        &self.front().claims[index % CLAIMS]
    }
}

/// The queues of one worker's counterparts in the node's processes, each mapped on first use.
pub struct Directory {
    node: &'static Node,
    worker: usize,
    /// By local rank.
    mapped: Vec<Option<&'static Mapping>>,
    fastboxes: usize,
}

impl Directory {
    pub fn new(node: &'static Node, worker: usize) -> Self {
        let fastboxes = node.processes().len().next_power_of_two().clamp(4, MOST_FASTBOXES);
        Directory { node, worker, mapped: Vec::new(), fastboxes }
    }

    #[inline(always)]
    pub fn node(&self) -> &'static Node {
        self.node
    }

    #[inline(always)]
    pub fn worker(&self) -> usize {
        self.worker
    }

    #[inline]
    pub fn own(&mut self) -> Queues {
        self.of(self.node.local_rank())
    }

    #[inline]
    pub fn of(&mut self, local_rank: usize) -> Queues {
        let memory = self.mapped.get(local_rank).copied().flatten().unwrap_or_else(|| self.map(local_rank));
        Queues { memory, fastboxes: self.fastboxes }
    }

    #[cold]
    fn map(&mut self, local_rank: usize) -> &'static Mapping {
        if local_rank >= self.node.processes().len() {
            corrupt("process", local_rank);
        }
        let len = Queues::cells_start(self.fastboxes) + CELLS * CELL;
        let memory = self.node.memory.well_known(local_rank, self.worker, len);
        self.mapped.resize(self.mapped.len().max(local_rank + 1), None);
        self.mapped[local_rank].insert(memory.unwrap_or_else(|error| fatal(format_args!("{error}"))))
    }
}

#[cold]
pub fn corrupt(what: &str, value: usize) -> ! {
    fatal(format_args!("shared memory is corrupt: a frame gives its {what} as {value}"))
}
