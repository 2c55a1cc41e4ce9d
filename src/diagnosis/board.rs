//! The notices of a node's processes. Each process writes only its own, under a count that is odd while it does.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use super::notice::{JOB_SIZE, MAGIC, Notice, PROCESSES, WORDS, Wait};
use crate::job::Process;
use crate::node::{Node, PAGE_WORDS};

const _: () = assert!(WORDS == PAGE_WORDS);

/// A report that one process makes for the node, and the word of the heading by which it takes that on itself.
pub enum Duty {
    Deadlock = 3,
    TimeOut = 4,
}

#[derive(Clone, Copy)]
pub struct Board {
    pub node: &'static Node,
}

impl Board {
    pub fn open(node: &'static Node, job_size: usize) -> Board {
        let board = Board { node };
        node.status.of_node()[PROCESSES].store(node.processes().len() as u64, Relaxed);
        node.status.of_node()[JOB_SIZE].store(job_size as u64, Relaxed);
        node.status.of_node()[0].store(MAGIC, Release);
        board.post(None);
        board
    }

    fn page_of(&self, process: Process) -> Option<&'static [AtomicU64]> {
        self.node.local_rank_of(process).map(|local_rank| self.node.status.of(local_rank))
    }

    /// Replaces this process's notice. Only one thread at a time calls it.
    pub fn post(&self, wait: Option<Wait>) {
        let Some(page) = self.page_of(self.node.me()) else { return };
        let words = Notice { process: self.node.me().rank(), pid: std::process::id(), wait }.encode();
        let count = page[0].load(Relaxed);
        page[0].store(count + 1, Relaxed);
        fence(Release);
        page.iter().zip(words).skip(1).for_each(|(cell, word)| cell.store(word, Relaxed));
        page[0].store(count + 2, Release);
    }

    /// The notice of a neighbour, unless it is being written.
    fn try_read(&self, process: Process) -> Option<Notice> {
        let page = self.page_of(process)?;
        let count = page[0].load(Acquire);
        let words = std::array::from_fn(|index| page[index].load(Relaxed));
        fence(Acquire);
        (count % 2 == 0 && page[0].load(Relaxed) == count).then(|| Notice::decode(&words))
    }

    /// The notice of `process`. One that is on another node, or has lost its core while writing, is not known to wait.
    pub fn read(&self, process: Process) -> Notice {
        const ATTEMPTS: usize = 100;
        let notice = (0..ATTEMPTS).find_map(|_| self.try_read(process)).unwrap_or_default();
        Notice { process: process.rank(), ..notice }
    }

    pub fn read_all(&self) -> Vec<Notice> {
        self.node.processes().iter().map(|&process| self.read(process)).collect()
    }

    /// The notice of the neighbour `process`, if it has a proof that holds now.
    pub fn read_if_asleep(&self, process: Process) -> Option<Notice> {
        let notice = self.read(process);
        (self.node.doorbells.of(self.node.local_rank_of(process)?).armed()?.to_bits() == notice.proof()?.ticket)
            .then_some(notice)
    }

    /// All notices, if their proofs held at one moment: that between two passes which find the same.
    pub fn read_all_if_asleep(&self) -> Option<Vec<Notice>> {
        let pass = || self.node.processes().iter().map(|&process| self.read_if_asleep(process)).collect();
        let (first, second): (Option<Vec<_>>, Option<Vec<_>>) = (pass(), pass());
        first?.iter().map(Notice::proof).eq(second.as_ref()?.iter().map(Notice::proof)).then_some(second)?
    }

    /// True for the first caller on the node.
    pub fn claim(&self, duty: Duty) -> bool {
        self.node.status.of_node()[duty as usize].swap(1, AcqRel) == 0
    }

    pub fn is_claimed(&self, duty: Duty) -> bool {
        self.node.status.of_node()[duty as usize].load(Relaxed) != 0
    }
}
