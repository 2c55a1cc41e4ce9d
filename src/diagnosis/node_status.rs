//! Reads and writes a node's status pages, and reads those of connected jobs on its machine.
//!
//! Each process writes only its own page, under a sequence lock: the first word is a count that is odd during a write.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::fence;

use super::rank_status::{JOB, JOB_SIZE, MAGIC, PROCESSES, Proof, RankStatus, RankWait, TEXT, WORDS};
use super::{callers, table};
use crate::job::{JobId, Process};
use crate::node::{Neighbour, Node, PROFILE};
use crate::sys::stack;

const _: () = assert!(WORDS == PROFILE);

/// A report that only one process of a node prints. The number is the word of the node's page that claims it.
#[derive(Clone, Copy)]
pub enum ReportKind {
    Deadlock = 3,
    TimeOut = 4,
    Notice = 6,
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
        node.status.of_node()[JOB].store(node.me().job().0, Relaxed);
        node.status.of_node()[0].store(MAGIC, Release);
        pages.write(None);
        pages
    }

    /// Any process that `job` has on this machine.
    fn member_of(&self, job: JobId) -> Option<Neighbour> {
        self.node.neighbours().find(|neighbour| neighbour.processes()[0].job() == job)
    }

    pub fn size_of(&self, job: JobId) -> Option<u32> {
        Some(self.member_of(job)?.node_status_page()[JOB_SIZE].load(Relaxed) as u32)
    }

    /// Replaces this process's status. Only one thread at a time calls it.
    pub fn write(&self, wait: Option<RankWait>) {
        let page = self.node.status.of(self.node.local_rank());
        let words = RankStatus { process: self.node.me().rank(), pid: std::process::id(), wait }.encode();
        let count = page[0].load(Relaxed);
        page[0].store(count + 1, Relaxed);
        fence(Release);
        page.iter().zip(words).skip(1).for_each(|(cell, word)| cell.store(word, Relaxed));
        page[0].store(count + 2, Release);
    }

    /// The status of a local process, unless it is being written.
    fn try_read(&self, process: Process, with_text: bool) -> Option<RankStatus> {
        let neighbour = self.node.neighbour(process)?;
        let page = neighbour.status_page();
        let count = page[0].load(Acquire);
        let mut words = Vec::from_iter(page[..TEXT].iter().map(|word| word.load(Relaxed)));
        if with_text {
            words.extend(page[TEXT..RankStatus::length(&words)].iter().map(|word| word.load(Relaxed)));
        }
        fence(Acquire);
        (count % 2 == 0 && page[0].load(Relaxed) == count).then(|| RankStatus::decode(&words))
    }

    /// The status of `process`. One that is on another node, or was descheduled in mid-write, is not known to wait.
    pub fn read(&self, process: Process) -> RankStatus {
        self.read_some(process, true).drop_expired(table::now())
    }

    fn read_some(&self, process: Process, with_text: bool) -> RankStatus {
        const ATTEMPTS: usize = 100;
        let status = (0..ATTEMPTS).find_map(|_| self.try_read(process, with_text)).unwrap_or_default();
        RankStatus { process: process.rank(), ..status }
    }

    /// The statuses of a job's processes on this machine, fit to print. The job may be another than ours.
    pub fn read_job(&self, job: JobId) -> Vec<RankStatus> {
        let member = self.member_of(job);
        Self::with_places(member.iter().flat_map(Neighbour::processes).map(|&process| self.read(process)).collect())
    }

    /// Gives statuses of this machine their source lines, which reads the program's debug information.
    pub fn with_places(statuses: Vec<RankStatus>) -> Vec<RankStatus> {
        stack::resolving(move |resolver| callers::resolve(statuses.clone(), resolver))
    }

    /// The status of a process on this machine, if it has a proof that holds now.
    fn read_if_asleep(&self, process: Process, with_text: bool) -> Option<RankStatus> {
        let status = self.read_some(process, with_text);
        (self.node.neighbour(process)?.doorbell().armed()?.to_bits() == status.proof()?.event_count).then_some(status)
    }

    pub fn proof_of(&self, process: Process) -> Option<Proof> {
        self.read_if_asleep(process, false)?.wait?.proof
    }

    pub fn suspicion_of(&self, process: Process) -> Option<Proof> {
        self.read_some(process, false).drop_expired(table::now()).wait?.suspicion
    }

    /// All statuses, if their proofs held at one moment. They did if two passes in a row find the same proofs.
    pub fn read_all_if_asleep(&self) -> Option<Vec<RankStatus>> {
        let pass = || self.node.processes().iter().map(|&process| self.read_if_asleep(process, true)).collect();
        let (first, second): (Option<Vec<_>>, Option<Vec<_>>) = (pass(), pass());
        first?.iter().map(RankStatus::proof).eq(second.as_ref()?.iter().map(RankStatus::proof)).then_some(second)?
    }

    /// True for the first caller on the node.
    pub fn claim(&self, kind: ReportKind) -> bool {
        self.node.status.of_node()[kind as usize].swap(1, AcqRel) == 0
    }

    /// Claims a report in all these `jobs`, whose order is the same for every caller. True for the first.
    pub fn claim_among(&self, kind: ReportKind, jobs: impl Iterator<Item = JobId>) -> bool {
        let mut members = jobs.filter_map(|job| self.member_of(job));
        members.all(|member| member.node_status_page()[kind as usize].swap(1, AcqRel) == 0)
    }

    pub fn is_claimed(&self, kind: ReportKind) -> bool {
        self.node.status.of_node()[kind as usize].load(Relaxed) != 0
    }
}
