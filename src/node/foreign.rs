//! The nodes that connected jobs have on this machine.
//!
//! Each job keeps its own file of shared memory, and a process that meets another job maps that too. It writes to the
//! others' queues there, and they to its own, so jobs come and go with no change to either's memory. A foreign node is
//! kept until all its processes have ended.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use parking_lot::Mutex;

use super::Node;
use super::memory::failure;
use super::neighbour::Neighbour;
use super::roster::Fate;
use crate::base::error::Result;
use crate::job::Process;
use crate::sys::handover::{self, Invitation};

#[derive(Default)]
pub struct ForeignNodes(Mutex<Vec<Arc<Node>>>);

impl Node {
    /// A process of this node or of a foreign one.
    pub fn neighbour(&'static self, process: Process) -> Option<Neighbour> {
        let foreign = |node: &Arc<Node>| Some(Neighbour::foreign(node.clone(), node.local_rank_of(process)?));
        let own = self.local_rank_of(process).map(|local_rank| Neighbour::own(self, local_rank));
        own.or_else(|| self.foreign.0.lock().iter().find_map(foreign))
    }

    /// This process, and one of each foreign node.
    pub fn neighbours(&'static self) -> impl Iterator<Item = Neighbour> {
        let foreign = self.foreign.0.lock().clone().into_iter().map(|node| Neighbour::foreign(node, 0));
        [Neighbour::own(self, self.local_rank())].into_iter().chain(foreign)
    }

    /// The file that processes of other jobs need to [visit](Self::visit) this node.
    pub fn file(&self) -> BorrowedFd<'_> {
        self.memory.segment.as_fd()
    }

    /// Maps the node of `host`, which has so many `processes`, unless it is known. Returns those that are new. One thread
    /// at a time calls this.
    pub fn visit(&'static self, host: Process, invitation: &Invitation, processes: usize) -> Result<Box<[Process]>> {
        if self.neighbour(host).is_some() {
            return Ok(Box::default());
        }
        let file = handover::fetch(invitation).map_err(failure(&format!("get shared memory from {host}")))?;
        // SAFETY: it is reached only from this file and through neighbours, which keep it and lend nothing for longer.
        let mut node = unsafe { Node::map(file.into(), vec![host; processes].into(), 0) }?;
        node.processes = node.roster.processes();
        node.single_copy.visit_from(&self.single_copy);
        self.doorbells.admit(&node.doorbells);
        let (names, mut all) = (node.processes.clone(), self.foreign.0.lock());
        all.push(Arc::new(node));
        self.cores.share_with(all.iter().map(|node| &node.cores));
        Ok(names)
    }

    pub fn has_foreign(&self) -> bool {
        !self.foreign.0.lock().is_empty()
    }

    /// [`ended`](Self::ended) for all foreign nodes.
    pub fn foreign_ended(&self, turn: usize) -> Vec<(Process, Fate)> {
        let ended = |node: &Arc<Node>| {
            let ended = node.roster.ended(&node.memory.segment, None, turn);
            Vec::from_iter(ended.map(|(local_rank, fate)| (node.processes[local_rank], fate)))
        };
        self.foreign.0.lock().iter().flat_map(ended).collect()
    }

    /// Lets go of the foreign nodes whose processes are all `forgotten`.
    pub fn forget_foreign(&self, forgotten: impl Fn(Process) -> bool) {
        let mut all = self.foreign.0.lock();
        all.retain(|node| !node.processes.iter().all(|&process| forgotten(process)));
        self.cores.share_with(all.iter().map(|node| &node.cores));
    }
}
