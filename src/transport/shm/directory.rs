//! Where the queues of the node's processes are, for one worker.
//!
//! The processes form at most [`GROUPS`] groups, each with one region that is mapped on first use. So a process has few
//! mappings however many peers it talks to, and takes address space only for the groups that it does talk to.

use super::queues::{MOST_FASTBOXES, Queues, corrupt};
use crate::launch::fatal::fatal;
use crate::node::Node;
use crate::sys::segment::Mapping;

const GROUPS: usize = 16;

pub struct Directory {
    node: &'static Node,
    worker: usize,
    groups: [Option<&'static Mapping>; GROUPS],
    /// By local rank.
    known: Vec<Option<Queues>>,
}

impl Directory {
    pub fn new(node: &'static Node, worker: usize) -> Self {
        Directory { node, worker, groups: [None; GROUPS], known: Vec::new() }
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
        self.known.get(local_rank).copied().flatten().unwrap_or_else(|| self.find(local_rank))
    }

    #[cold]
    fn find(&mut self, local_rank: usize) -> Queues {
        let (node, processes) = (self.node, self.node.processes().len());
        if local_rank >= processes {
            corrupt("process", local_rank);
        }
        let in_group = processes.div_ceil(GROUPS);
        let (group, member) = (local_rank / in_group, local_rank % in_group);
        let memory = *self.groups[group].get_or_insert_with(|| {
            let memory = node.memory.well_known(group, self.worker, Queues::len_of_group(in_group));
            memory.unwrap_or_else(|error| fatal(format_args!("{error}")))
        });
        let fastboxes = processes.next_power_of_two().clamp(4, MOST_FASTBOXES);
        let queues = Queues::in_group(memory, (member, in_group), fastboxes);
        // A reader polls its queues all the time, and a sender only writes to them.
        node.locations.place_once(local_rank, self.worker, |numa_node| {
            queues.parts().into_iter().for_each(|part| node.memory.place(memory, part, numa_node));
        });
        self.known.resize(self.known.len().max(local_rank + 1), None);
        *self.known[local_rank].insert(queues)
    }
}
