//! The table of the processes that this one communicates with: the route to each, and whether it has failed.
//!
//! An entry is made on first use and never removed, so the table grows with the peers in use and not with the job.
//! Below the communicators, a process is known by its index here.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;

use super::process::Process;
use crate::base::collections::HashMap;
use crate::base::error::{Error, Result};

/// An index into this process's [`Peers`]. It means nothing to another process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Peer(u32);

impl Peer {
    /// No peer in particular. It is past the end of any array that peers index.
    pub const NONE: Peer = Peer(u32::MAX);

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    #[cfg(test)]
    pub fn at(index: usize) -> Peer {
        Peer(index as u32)
    }

    #[inline(always)]
    pub(super) fn to_bits(self) -> u32 {
        self.0
    }

    #[inline(always)]
    pub(super) fn from_bits(bits: u32) -> Peer {
        Peer(bits)
    }
}

/// How bytes reach a peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// It is on this node, where it has this local rank.
    Local(usize),
    Network,
}

/// Learns of each failure first. It ends the job, or else returns, and all that depends on the peer gets the error.
pub type FailurePolicy = Box<dyn Fn(&Error) + Send + Sync>;

struct Entry {
    process: Process,
    route: Route,
    failure: OnceLock<Error>,
}

pub struct Peers {
    entries: boxcar::Vec<Entry>,
    by_name: Mutex<HashMap<Process, Peer>>,
    /// The processes of this node, in ascending order.
    local: Box<[Process]>,
    any_failed: AtomicBool,
    policy: FailurePolicy,
}

impl Peers {
    pub fn new(local: &[Process], policy: FailurePolicy) -> Self {
        let (entries, by_name, any_failed) = Default::default();
        Peers { entries, by_name, local: local.into(), any_failed, policy }
    }

    /// The index of `process`, which the first call enters.
    pub fn peer(&self, process: Process) -> Peer {
        *self.by_name.lock().entry(process).or_insert_with(|| {
            let route = self.local.binary_search(&process).map_or(Route::Network, Route::Local);
            Peer(self.entries.push(Entry { process, route, failure: OnceLock::new() }) as u32)
        })
    }

    #[inline]
    pub fn process(&self, peer: Peer) -> Process {
        self.entries[peer.index()].process
    }

    #[inline]
    pub fn route(&self, peer: Peer) -> Route {
        self.entries[peer.index()].route
    }

    /// Records that `process` is dead or out of reach. The caller then wakes this process's waits.
    #[cold]
    pub fn fail(&self, process: Process, cause: Error) {
        (self.policy)(&cause);
        self.entries[self.peer(process).index()].failure.get_or_init(|| cause);
        self.any_failed.store(true, Release);
    }

    #[inline(always)]
    pub fn any_failed(&self) -> bool {
        self.any_failed.load(Acquire)
    }

    /// The cause of a failure among the processes that are `wanted`, if there has been one.
    #[inline]
    pub fn health_of_all(&self, wanted: impl Fn(Process) -> bool) -> Result<()> {
        let cause = |entry: &Entry| entry.failure.get().filter(|_| wanted(entry.process)).cloned();
        let failure = || self.entries.iter().find_map(|(_, entry)| cause(entry));
        self.any_failed().then(failure).flatten().map_or(Ok(()), Err)
    }

    /// The cause of the peer's failure, if it has failed.
    #[inline]
    pub fn health(&self, peer: Peer) -> Result<()> {
        let failure = || self.entries.get(peer.index())?.failure.get().cloned();
        self.any_failed().then(failure).flatten().map_or(Ok(()), Err)
    }
}
