//! The status pages: one for the node and one for each process, in which they say what they wait for.
//!
//! They begin the shared file, where `volley status` finds them from outside. `diagnosis` decides what the words mean.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::memory::Header;
use super::thread_status::{PAGE_WORDS, PROFILE, THREADS, ThreadStatus};

static THREADS_SEEN: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static THREAD_NUMBER: usize = THREADS_SEEN.fetch_add(1, Relaxed);
}

pub struct StatusPages(&'static [AtomicU64]);

impl StatusPages {
    pub(super) fn new(header: &mut Header, processes: usize) -> Self {
        StatusPages(header.take((1 + processes) * PAGE_WORDS))
    }

    pub fn of_node(&self) -> &'static [AtomicU64] {
        &self.0[..PAGE_WORDS]
    }

    pub fn of(&self, local_rank: usize) -> &'static [AtomicU64] {
        &self.0[(1 + local_rank) * PAGE_WORDS..][..PAGE_WORDS]
    }

    pub(super) fn of_this_thread(&self, local_rank: usize) -> ThreadStatus {
        let lines = self.of(local_rank)[THREADS..].as_chunks().0;
        ThreadStatus(&lines[THREAD_NUMBER.with(|&number| number) % lines.len()])
    }

    /// The words that `profile` has to itself.
    pub fn profile_of(&self, local_rank: usize) -> &'static AtomicU64 {
        &self.of(local_rank)[PROFILE]
    }

    pub fn profile_of_node(&self) -> &'static AtomicU64 {
        &self.of_node()[PROFILE]
    }
}
