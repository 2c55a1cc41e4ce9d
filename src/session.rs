//! Sessions and their process sets.
//!
//! All sessions, and the world model, share the process's one engine. What keeps their messages apart is what keeps
//! any two communicators apart: their contexts.
#![deny(unsafe_code)]

use crate::engine::Engine;
use crate::object::Meta;
use crate::p2p::SendBuffer;
use crate::process::{Members, Process};

/// The info entry that lists the kinds of memory that buffers may lie in.
pub const MEMORY_KINDS: (&str, &str) = ("mpi_memory_alloc_kinds", "mpi,system");

#[derive(Default)]
pub struct Session {
    pub meta: Meta,
    pub send_buffer: SendBuffer,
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

    pub fn members(self, engine: &Engine) -> Members {
        match self {
            ProcessSet::World => Members::range(Process(0), 1, engine.size()),
            ProcessSet::Alone => Members::range(engine.me(), 1, 1),
        }
    }
}
