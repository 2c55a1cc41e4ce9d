//! Sessions and their process sets.
//!
//! All sessions, and the world model, share the process's one engine. What keeps their messages apart is what keeps
//! any two communicators apart: their contexts.

use parking_lot::Mutex;

use crate::base::collections::HashSet;
use crate::job::Job;
use crate::job::Members;
use crate::object::{MemoryKinds, Meta};
use crate::p2p::SendBuffer;

#[derive(Default)]
pub struct Session {
    pub meta: Meta,
    pub memory_kinds: MemoryKinds,
    pub send_buffer: SendBuffer,
    /// The contexts of its freed communicators that still had sends or receives whose requests were freed.
    pub unfinished: Mutex<HashSet<u64>>,
}

#[derive(Clone, Copy, Debug)]
pub enum ProcessSet {
    World,
    Alone,
}

impl ProcessSet {
    pub const ALL: [ProcessSet; 2] = [ProcessSet::World, ProcessSet::Alone];

    /// Case does not matter.
    pub fn named(name: &str) -> Option<ProcessSet> {
        ProcessSet::ALL.into_iter().find(|set| set.name().eq_ignore_ascii_case(name.trim()))
    }

    pub fn name(self) -> &'static str {
        match self {
            ProcessSet::World => "mpi://WORLD",
            ProcessSet::Alone => "mpi://SELF",
        }
    }

    pub fn members(self, job: &Job) -> Members {
        match self {
            ProcessSet::World => job.world.clone(),
            ProcessSet::Alone => Members::range(job.me, 1, 1),
        }
    }
}
