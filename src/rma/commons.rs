//! The shared memory of a window on one node: a seat for each of its ranks there, then the memory that they allocated.
//!
//! The first of them allocates it, and the last to let go frees it.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crossbeam_utils::CachePadded;

use super::atomic::{Entrance, Gate, Presence};
use super::lock::FairLock;
use crate::base::error::Result;
use crate::datatype::Buffer;
use crate::job::Process;
use crate::node::Node;
use crate::sys::segment::{Mapping, Shared, page_size};
use crate::sys::threads::threaded;

/// What one rank shows to the others. Its parts are written by different processes, so they lie apart.
#[repr(C)]
pub struct Seat {
    pub lock: CachePadded<FairLock>,
    gate: CachePadded<Gate>,
    /// Of the rank's own threads, then of its default worker.
    presences: CachePadded<[Presence; 2]>,
    /// How many of the rank's threads wait for a lock of this window on the node.
    pub waiters: AtomicU32,
    /// How many processes of other nodes wait for this rank's lock.
    pub proxies: AtomicU32,
    /// In the first seat, how many ranks have let go.
    left: AtomicU32,
    /// The address of the rank's memory in its own process.
    pub address: AtomicU64,
    /// The bytes that the rank skipped to align its allocated memory.
    pub skipped: AtomicU64,
}

// SAFETY: only atomics.
unsafe impl Shared for Seat {}

pub struct Commons {
    /// They lie in the mapping, and are lent for no longer than that lives.
    seats: &'static [Seat],
    own: &'static Seat,
    /// Who sits in each seat.
    processes: Box<[Process]>,
    node: &'static Node,
    membarrier: bool,
    offset: u64,
    mapping: Mapping,
}

impl Commons {
    /// The bytes that come before the allocated memory.
    pub fn front_size(seats: usize) -> usize {
        (seats * size_of::<Seat>()).next_multiple_of(page_size())
    }

    /// Maps the region of `len` bytes at `offset`, and commits its bytes `share`. This process is among the `processes`.
    pub fn join(
        node: &'static Node,
        processes: Box<[Process]>,
        offset: u64,
        len: usize,
        share: Range<usize>,
    ) -> Result<Self> {
        let mapping = node.memory.map(offset, len)?;
        if !share.is_empty() {
            node.memory.commit(&mapping, share)?;
        }
        // SAFETY: the mapping does not move, and no reference outlives the borrow of its owner.
        let seats: &'static [Seat] = unsafe { &*std::ptr::from_ref(mapping.view(0, processes.len())) };
        let place = processes.iter().position(|&process| process == node.me()).expect("a member joins");
        Ok(Commons {
            seats,
            own: &seats[place],
            processes,
            node,
            membarrier: node.doorbells.uses_membarrier(),
            offset,
            mapping,
        })
    }

    pub fn seat(&self, place: usize) -> &Seat {
        &self.seats[place]
    }

    #[inline(always)]
    pub fn own(&self) -> &Seat {
        self.own
    }

    /// These bytes of the region. The buffer is not used once `self` is gone.
    pub fn part(&self, range: Range<usize>) -> Buffer {
        assert!(range.start <= range.end && range.end <= self.mapping.size());
        // SAFETY: the range is mapped for as long as the window exists.
        unsafe { Buffer::bytes(self.mapping.address().add(range.start), range.len()) }
    }

    /// How the program's threads reach the gate of the rank at `place`.
    #[inline(always)]
    pub fn entrance(&self, place: usize) -> Entrance<'_, impl Iterator<Item = &Presence> + Clone> {
        self.way(&self.seats[place], &self.own.presences[0], threaded())
    }

    /// How the default worker, under its lock, reaches this rank's gate.
    #[inline(always)]
    pub fn service_entrance(&self) -> Entrance<'_, impl Iterator<Item = &Presence> + Clone> {
        self.way(self.own, &self.own.presences[1], false)
    }

    #[inline(always)]
    fn way<'a>(
        &'a self,
        seat: &'a Seat,
        presence: &'a Presence,
        concurrent: bool,
    ) -> Entrance<'a, impl Iterator<Item = &'a Presence> + Clone> {
        let everyone = self.seats.iter().flat_map(|seat| seat.presences.iter());
        Entrance { gate: &seat.gate, presence, concurrent, membarrier: self.membarrier, everyone }
    }

    /// Wakes the ranks of this node that wait for a lock, after one was released.
    pub fn wake_waiters(&self) {
        for (seat, &process) in self.seats.iter().zip(&self.processes) {
            if seat.waiters.load(SeqCst) > 0 {
                self.node.local_rank_of(process).inspect(|&local_rank| self.node.doorbells.of(local_rank).notify());
            }
        }
    }
}

impl Drop for Commons {
    fn drop(&mut self) {
        if self.seats[0].left.fetch_add(1, AcqRel) as usize + 1 == self.seats.len() {
            drop(self.node.memory.adopt(self.offset, self.mapping.size()));
        }
    }
}
