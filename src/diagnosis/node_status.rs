//! Reads and writes a node's status pages.
//!
//! Each process writes only its own page, under a sequence lock: the first word is a count that is odd during a write.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use super::rank_status::{JOB_SIZE, MAGIC, PROCESSES, RankStatus, RankWait, WORDS};
use crate::job::Process;
use crate::node::{Node, PAGE_WORDS};

const _: () = assert!(WORDS == PAGE_WORDS / 2);

/// A report that only one process of a node prints. The number is the word of the node's page that claims it.
pub enum ReportKind {
    Deadlock = 3,
    TimeOut = 4,
}

#[derive(Clone, Copy)]
pub struct NodeStatus {
    pub node: &'static Node,
}

impl NodeStatus {
    pub fn open(node: &'static Node, job_size: usize) -> NodeStatus {
        let pages = NodeStatus { node };
        node.status.of_node()[PROCESSES].store(node.processes().len() as u64, Relaxed);
        node.status.of_node()[JOB_SIZE].store(job_size as u64, Relaxed);
        node.status.of_node()[0].store(MAGIC, Release);
        pages.write(None);
        pages
    }

    fn page_of(&self, process: Process) -> Option<&'static [AtomicU64]> {
        self.node.local_rank_of(process).map(|local_rank| self.node.status.of(local_rank))
    }

    /// Replaces this process's status. Only one thread at a time calls it.
    pub fn write(&self, wait: Option<RankWait>) {
        let Some(page) = self.page_of(self.node.me()) else { return };
        let words = RankStatus { process: self.node.me().rank(), pid: std::process::id(), wait }.encode();
        let count = page[0].load(Relaxed);
        page[0].store(count + 1, Relaxed);
        fence(Release);
        page.iter().zip(words).skip(1).for_each(|(cell, word)| cell.store(word, Relaxed));
        page[0].store(count + 2, Release);
    }

    /// The status of a local process, unless it is being written.
    fn try_read(&self, process: Process) -> Option<RankStatus> {
        let page = self.page_of(process)?;
        let count = page[0].load(Acquire);
        let words = std::array::from_fn(|index| page[index].load(Relaxed));
        fence(Acquire);
        (count % 2 == 0 && page[0].load(Relaxed) == count).then(|| RankStatus::decode(&words))
    }

    /// The status of `process`. One that is on another node, or was descheduled in mid-write, is not known to wait.
    pub fn read(&self, process: Process) -> RankStatus {
        const ATTEMPTS: usize = 100;
        let status = (0..ATTEMPTS).find_map(|_| self.try_read(process)).unwrap_or_default();
        RankStatus { process: process.rank(), ..status }
    }

    pub fn read_all(&self) -> Vec<RankStatus> {
        self.node.processes().iter().map(|&process| self.read(process)).collect()
    }

    /// The status of the local `process`, if it has a proof that holds now.
    pub fn read_if_asleep(&self, process: Process) -> Option<RankStatus> {
        let status = self.read(process);
        (self.node.doorbells.of(self.node.local_rank_of(process)?).armed()?.to_bits() == status.proof()?.event_count)
            .then_some(status)
    }

    /// All statuses, if their proofs held at one moment. They did if two passes in a row find the same proofs.
    pub fn read_all_if_asleep(&self) -> Option<Vec<RankStatus>> {
        let pass = || self.node.processes().iter().map(|&process| self.read_if_asleep(process)).collect();
        let (first, second): (Option<Vec<_>>, Option<Vec<_>>) = (pass(), pass());
        first?.iter().map(RankStatus::proof).eq(second.as_ref()?.iter().map(RankStatus::proof)).then_some(second)?
    }

    /// True for the first caller on the node.
    pub fn claim(&self, kind: ReportKind) -> bool {
        self.node.status.of_node()[kind as usize].swap(1, AcqRel) == 0
    }

    pub fn is_claimed(&self, kind: ReportKind) -> bool {
        self.node.status.of_node()[kind as usize].load(Relaxed) != 0
    }
}
