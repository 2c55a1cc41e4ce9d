//! The status pages: one for the node and one for each process, in which they say what they wait for.
//!
//! They begin the shared file, where `volley status` finds them from outside. `diagnosis` decides what the words mean.

use std::sync::atomic::AtomicU64;

use super::memory::Header;

pub const PAGE_WORDS: usize = 128;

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
}
