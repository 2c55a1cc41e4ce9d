//! The shared memory of a window on one node: a control block for each rank there, then the memory that they allocated.
//!
//! The first of those ranks allocates the region, and the last one to drop it frees it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crossbeam_utils::CachePadded;

use super::atomic::{Entrance, Gate, Presence};
use super::lock::TicketLock;
use crate::base::error::Result;
use crate::datatype::Buffer;
use crate::job::Process;
use crate::node::Node;
use crate::sys::segment::{Mapping, Shared, page_size};
use crate::sys::threads::threaded;

/// One rank's synchronization state. Different processes write its parts, so those have separate cache lines.
#[repr(C)]
pub struct ControlBlock {
    pub lock: CachePadded<TicketLock>,
    gate: CachePadded<Gate>,
    /// The first is for the program's threads, and the second for the default worker.
    presences: CachePadded<[Presence; 2]>,
    /// How many of the rank's threads wait for a lock of this window on the node.
    pub waiters: AtomicU32,
    /// How many processes of other nodes wait for this rank's lock.
    pub remote_waiters: AtomicU32,
    /// How many ranks have dropped the region. Only the first block's is used.
    left: AtomicU32,
    /// The address of the rank's memory in its own process.
    pub address: AtomicU64,
    /// The bytes that the rank skipped to align its allocated memory.
    pub skipped: AtomicU64,
}

// SAFETY: only atomics.
unsafe impl Shared for ControlBlock {}

pub struct SharedRegion {
    /// They lie in `mapping`, so they are only lent out for a borrow of `self`.
    blocks: &'static [ControlBlock],
    own: &'static ControlBlock,
    /// By local index.
    processes: Box<[Process]>,
    node: &'static Node,
    membarrier: bool,
    offset: u64,
    mapping: Arc<Mapping>,
}

impl SharedRegion {
    /// The bytes that so many control blocks take, in whole pages.
    pub fn header_size(blocks: usize) -> usize {
        (blocks * size_of::<ControlBlock>()).next_multiple_of(page_size())
    }

    /// Maps the region of `len` bytes at `offset`, and commits its bytes `share`. This process is among the `processes`.
    pub fn join(
        node: &'static Node,
        processes: Box<[Process]>,
        offset: u64,
        len: usize,
        share: Range<usize>,
    ) -> Result<Self> {
        let mapping = Arc::new(node.memory.map(offset, len)?);
        if !share.is_empty() {
            node.memory.commit(&mapping, share)?;
        }
        // SAFETY: the result owns the mapping, keeps these references private, and lends them only for its own borrow.
        let blocks: &'static [ControlBlock] = unsafe { &*std::ptr::from_ref(mapping.view(0, processes.len())) };
        let index = processes.iter().position(|&process| process == node.me()).expect("a member joins");
        Ok(SharedRegion {
            blocks,
            own: &blocks[index],
            processes,
            node,
            membarrier: node.doorbells.uses_membarrier(),
            offset,
            mapping,
        })
    }

    pub fn block(&self, index: usize) -> &ControlBlock {
        &self.blocks[index]
    }

    #[inline(always)]
    pub fn own(&self) -> &ControlBlock {
        self.own
    }

    /// These bytes of the region. The buffer keeps them mapped.
    pub fn part(&self, range: Range<usize>) -> Buffer {
        assert!(range.start <= range.end && range.end <= self.mapping.size());
        // SAFETY: the range lies in the mapping, which the buffer keeps alive.
        unsafe { Buffer::with_owner(self.mapping.address().add(range.start), range.len(), self.mapping.clone()) }
    }

    /// How the program's threads reach the gate of the rank at `index`.
    #[inline(always)]
    pub fn entrance(&self, index: usize) -> Entrance<'_, impl Iterator<Item = &Presence> + Clone> {
        self.way(&self.blocks[index], &self.own.presences[0], threaded())
    }

    /// How the default worker, under its lock, reaches this rank's gate.
    #[inline(always)]
    pub fn service_entrance(&self) -> Entrance<'_, impl Iterator<Item = &Presence> + Clone> {
        self.way(self.own, &self.own.presences[1], false)
    }

    #[inline(always)]
    fn way<'a>(
        &'a self,
        block: &'a ControlBlock,
        presence: &'a Presence,
        concurrent: bool,
    ) -> Entrance<'a, impl Iterator<Item = &'a Presence> + Clone> {
        let everyone = self.blocks.iter().flat_map(|block| block.presences.iter());
        Entrance { gate: &block.gate, presence, concurrent, membarrier: self.membarrier, everyone }
    }

    /// Wakes the ranks of this node that wait for a lock, after one was released.
    pub fn wake_waiters(&self) {
        for (block, &process) in self.blocks.iter().zip(&self.processes) {
            if block.waiters.load(SeqCst) > 0 {
                self.node.local_rank_of(process).inspect(|&local_rank| self.node.doorbells.of(local_rank).notify());
            }
        }
    }
}

impl Drop for SharedRegion {
    fn drop(&mut self) {
        if self.blocks[0].left.fetch_add(1, AcqRel) as usize + 1 == self.blocks.len() {
            drop(self.node.memory.adopt(self.offset, self.mapping.size()));
        }
    }
}
