//! Contiguous puts and gets to other nodes by RDMA, for which capable hardware needs nothing from the target.
//!
//! An origin asks for a target's key, by a frame, before its first such access. These accesses are not ordered with
//! frames, so whatever completes accesses has to flush them first.

use slab::Slab;

use crate::base::collections::HashMap;
use crate::job::Peer;
use crate::request::Promise;
use crate::transport::{RemoteMemory, Router};

#[derive(Default)]
pub struct Rdma {
    /// By window and process. `None` for one that gave no key.
    pub targets: HashMap<u64, HashMap<Peer, Option<RemoteMemory>>>,
    /// The number of the last access to each process, until that is known to be complete.
    pub incomplete: HashMap<Peer, u64>,
    pub accesses: u64,
    /// Of the accesses and flushes under way, by their tokens.
    pub promises: Slab<Promise>,
}

impl Rdma {
    pub fn close(&mut self, router: &mut Router, window: u64) {
        let targets = self.targets.remove(&window).into_iter().flatten().filter_map(|(_, target)| target);
        if let Some(port) = router.network() {
            targets.for_each(|target| port.detach(target));
        }
    }
}
