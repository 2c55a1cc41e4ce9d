//! What the processes of one node share, apart from the queues that carry their messages.
//!
//! They are numbered by *local rank*. Each part of a [`Node`] is a type with one job, and keeps its shared state in the
//! header of the node's one file of memory.

mod bootstrap;
mod cores;
mod doorbells;
mod heap;
mod locations;
mod memory;
mod single_copy;
mod status;
mod thread_status;
pub mod topology;

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

pub use bootstrap::Bootstrap;
use cores::Cores;
use doorbells::Doorbells;
use heap::Heap;
pub use locations::Location;
use locations::Locations;
use memory::Header;
pub use memory::{Region, SharedMemory, WELL_KNOWN};
pub use single_copy::RemoteBuffer;
use single_copy::SingleCopy;
use status::StatusPages;
pub use thread_status::{PAGE_WORDS, TESTS_PER_POLL, ThreadStatus};

use crate::base::error::Result;
use crate::base::settings;
use crate::datatype::Buffer;
use crate::job::Process;
use crate::sys::cross_memory::Direction;
use crate::sys::doorbell::Doorbell;
use crate::sys::segment::{Segment, Shared};

/// How many processes have started, and how many have finished.
#[repr(C)]
struct Roster {
    joined: AtomicU32,
    all_joined: Doorbell,
    finished: AtomicU32,
}

// SAFETY: only atomics.
unsafe impl Shared for Roster {}

/// What a process tells the others that it can do.
#[derive(Clone, Copy)]
pub struct Abilities {
    pub single_copy: bool,
    pub membarrier: bool,
}

pub struct Node {
    pub memory: SharedMemory,
    pub heap: Heap,
    pub doorbells: Doorbells,
    pub cores: Cores,
    pub locations: Locations,
    pub single_copy: SingleCopy,
    pub status: StatusPages,
    roster: &'static Roster,
    processes: Box<[Process]>,
    local_rank: usize,
}

impl Node {
    /// Returns once all `processes`, which are in ascending order, have joined. There are more `on_machine` where the user
    /// has made each a node of its own.
    pub fn join(
        segment: Segment,
        me: Process,
        processes: Box<[Process]>,
        on_machine: usize,
        abilities: Abilities,
    ) -> Result<Node> {
        let mut node = Node::open(segment, me, processes, abilities)?;
        let (Roster { joined, all_joined, .. }, count) = (node.roster, node.processes.len());
        node.locations.publish(node.local_rank, settings::get()?.topology);
        if joined.fetch_add(1, AcqRel) as usize + 1 == count {
            all_joined.wake();
        }
        while let events = all_joined.arm()
            && (joined.load(Acquire) as usize) < count
        {
            all_joined.sleep(events, None);
        }
        node.locations.conclude();
        node.cores.conclude(on_machine);
        node.doorbells.conclude(node.cores.oversubscribed());
        Ok(node)
    }

    /// Maps the header, and publishes what this process has.
    fn open(segment: Segment, me: Process, processes: Box<[Process]>, abilities: Abilities) -> Result<Node> {
        let (count, local_rank) = (processes.len(), processes.partition_point(|&other| other < me));
        let header = &mut Header::map(&segment, count)?;
        let node = Node {
            status: StatusPages::new(header, count),
            memory: SharedMemory::new(segment, header, count),
            heap: Heap::default(),
            doorbells: Doorbells::new(header, count, local_rank),
            cores: Cores::new(header, count, local_rank),
            locations: Locations::new(header, count),
            single_copy: SingleCopy::new(header, count, local_rank),
            roster: &header.take(1)[0],
            processes,
            local_rank,
        };
        node.doorbells.publish(abilities.membarrier);
        node.cores.publish();
        node.single_copy.publish(abilities.single_copy);
        Ok(node)
    }

    /// One node as each of so many processes sees it. A test drives them all from one thread.
    #[cfg(test)]
    pub fn simulate(processes: u32, single_copy: bool) -> Vec<&'static Node> {
        Node::simulate_ranks(0..processes, single_copy, false)
    }

    #[cfg(test)]
    pub fn simulate_ranks(ranks: Range<u32>, single_copy: bool, oversubscribed: bool) -> Vec<&'static Node> {
        use std::os::fd::AsFd;
        let segment = bootstrap::create_segment(ranks.len()).unwrap();
        let names: Box<[Process]> = ranks.map(|rank| crate::job::JobId(0).process(rank)).collect();
        let open = |&me| {
            let (file, abilities) =
                (segment.as_fd().try_clone_to_owned().unwrap(), Abilities { single_copy, membarrier: false });
            let node = Box::leak(Box::new(Node::open(file.into(), me, names.clone(), abilities).unwrap()));
            node.cores.oversubscribed = oversubscribed;
            &*node
        };
        names.iter().map(open).collect()
    }

    /// What another local process needs for single copies with `buffer`.
    #[inline]
    pub fn address_for_peers(&self, buffer: &Buffer) -> u64 {
        single_copy::address_for_peers(&self.heap, buffer)
    }

    /// See [`SingleCopy::copy`].
    #[must_use]
    pub fn copy(&self, direction: Direction, local: &Buffer, remote: RemoteBuffer, range: Range<usize>) -> bool {
        self.single_copy.copy(&self.memory, direction, local, remote, range)
    }

    pub fn me(&self) -> Process {
        self.processes[self.local_rank]
    }

    #[inline(always)]
    pub fn local_rank(&self) -> usize {
        self.local_rank
    }

    /// The calling thread's line of this process's status page.
    pub fn own_thread_status(&self) -> ThreadStatus {
        self.status.of_this_thread(self.local_rank)
    }

    /// The processes of this node by local rank, which is in ascending order.
    pub fn processes(&self) -> &[Process] {
        &self.processes
    }

    /// `None` for a process of another node.
    pub fn local_rank_of(&self, process: Process) -> Option<usize> {
        self.processes.binary_search(&process).ok()
    }

    /// Tells the other processes that this one will start no more communication.
    pub fn announce_finish(&self) {
        if self.roster.finished.fetch_add(1, AcqRel) as usize + 1 == self.processes.len() {
            (0..self.processes.len()).for_each(|local_rank| self.doorbells.of(local_rank).wake());
        }
    }

    pub fn all_finished(&self) -> bool {
        self.roster.finished.load(Acquire) as usize == self.processes.len()
    }
}
