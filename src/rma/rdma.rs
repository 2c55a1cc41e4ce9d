//! Contiguous puts and gets to other nodes by RDMA, for which capable hardware needs nothing from the target.
//!
//! An origin asks for a target's key, by a frame, before its first such access. These accesses are not ordered with
//! frames, so whatever completes accesses has to flush them first.

use slab::Slab;

use super::origin::WindowPromise;
use crate::base::collections::HashMap;
use crate::datatype::Buffer;
use crate::job::Peer;
use crate::request::Request;
use crate::transport::{Access, RemoteMemory, Router, Token};

/// A flush of the accesses to one peer that has been started.
pub struct PendingFlush {
    pub peer: Peer,
    /// The number of the last access that it covers.
    pub last: u64,
    pub request: Request,
}

#[derive(Default)]
pub struct Rdma {
    /// By window and peer. `None` for a peer that gave no key.
    targets: HashMap<u64, HashMap<Peer, Option<RemoteMemory>>>,
    /// The number of the last access to each peer, until that is known to be complete.
    incomplete: HashMap<Peer, u64>,
    accesses: u64,
    /// For the accesses and flushes under way, by their tokens.
    promises: Slab<WindowPromise>,
}

impl Rdma {
    pub fn has_requests(&self) -> bool {
        !self.promises.is_empty()
    }

    /// What [`attach`](Self::attach) has returned, if it has been called.
    pub fn attached(&self, window: u64, peer: Peer) -> Option<Option<RemoteMemory>> {
        self.targets.get(&window)?.get(&peer).copied()
    }

    /// Prepares for accesses to the memory for which `peer` gave `key`. `None` if frames have to do.
    pub fn attach(&mut self, router: &mut Router, window: u64, peer: Peer, key: Option<&[u8]>) -> Option<RemoteMemory> {
        let process = router.peers().process(peer);
        let attach = || router.network().filter(|_| !process.job().is_foreign())?.attach(process, key?).ok();
        *self.targets.entry(window).or_default().entry(peer).or_insert_with(attach)
    }

    pub fn close(&mut self, router: &mut Router, window: u64) {
        let targets = self.targets.remove(&window).into_iter().flatten().filter_map(|(_, target)| target);
        if let Some(port) = router.network() {
            targets.for_each(|target| port.detach(target));
        }
    }

    /// Starts an access between `local` and a peer's memory at an offset. `promise` completes when `local` is free.
    pub fn start(
        &mut self,
        router: &mut Router,
        access: Access,
        (peer, memory, offset): (Peer, RemoteMemory, usize),
        local: &Buffer,
        promise: Option<WindowPromise>,
    ) {
        self.accesses += 1;
        self.incomplete.insert(peer, self.accesses);
        let token = promise.map(|promise| Token(self.promises.insert(promise) as u32));
        router.network().expect("remote memory comes from a port").access(access, memory, offset, local, token);
    }

    /// Starts to flush the peers that are `wanted` and have incomplete accesses.
    pub fn flush(&mut self, router: &mut Router, window: u64, wanted: impl Fn(Peer) -> bool) -> Vec<PendingFlush> {
        let peers = router.peers();
        let flush = |(&peer, &last): (&Peer, &u64)| {
            let port = router.network().filter(|_| wanted(peer))?;
            let (request, promise) = WindowPromise::new(window);
            port.flush(peers.process(peer), Token(self.promises.insert(promise) as u32));
            Some(PendingFlush { peer, last, request })
        };
        self.incomplete.iter().filter_map(flush).collect()
    }

    /// Records that the accesses to `peer` have ended, up to the one numbered `last`.
    pub fn note_flushed(&mut self, peer: Peer, last: u64) {
        if self.incomplete.get(&peer) == Some(&last) {
            self.incomplete.remove(&peer);
        }
    }

    /// The promise of the operation whose token has come back.
    pub fn take_promise(&mut self, Token(key): Token) -> WindowPromise {
        self.promises.remove(key as usize)
    }
}
