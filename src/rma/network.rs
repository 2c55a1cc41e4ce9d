//! Contiguous puts and gets to other nodes by the network's RMA, for which capable hardware needs nothing from the target.
//!
//! An origin asks for a target's key, by a frame, before its first such access. These accesses are not ordered with
//! frames, so whatever completes accesses has to [`settle`] them first.

use super::frames::{Action, Frame};
use super::origin::{Completion, Expected};
use super::remote::{self, Remote, Transfer, with_service};
use crate::base::collections::HashMap;
use crate::datatype::Buffer;
use crate::job::Peer;
use crate::request::{Promise, Request};
use crate::transport::Router;
use crate::transport::{Access, Body, RemoteMemory, Token};
use crate::worker::pool;
use slab::Slab;

/// No frame is too small for a key of this size. A target with a longer one gives none, and is reached by frames.
pub const KEY_ROOM: usize = 4096;

#[derive(Default)]
pub struct Network {
    /// By window and process. `None` for one that gave no key.
    targets: HashMap<u64, HashMap<Peer, Option<RemoteMemory>>>,
    /// The number of the last access to each process, until that is known to be complete.
    unsettled: HashMap<Peer, u64>,
    accesses: u64,
    /// Of the accesses and flushes under way, by their tokens.
    pub promises: Slab<Promise>,
}

impl Network {
    pub fn close(&mut self, router: &mut Router, window: u64) {
        let targets = self.targets.remove(&window).into_iter().flatten().filter_map(|(_, target)| target);
        if let Some(port) = router.network() {
            targets.for_each(|target| port.detach(target));
        }
    }
}

impl Remote {
    /// The target's memory as the network knows it, unless it cannot be registered.
    pub fn on_network(self) -> Option<RemoteMemory> {
        let known = with_service(|service, _| service.network.targets.get(&self.window)?.get(&self.peer).copied());
        known.unwrap_or_else(|| {
            let key = Buffer::from_vec(vec![0; KEY_ROOM]);
            let expected = Expected::bytes(key.clone());
            remote::send(self.peer, Frame::Key { window: self.window }, Body::EMPTY, Some(expected));
            remote::complete(self.peer, Completion::Local);
            let key = Some(key.to_vec()).filter(|key| key.iter().any(|&byte| byte != 0));
            with_service(|service, router| {
                let open = || router.network()?.attach(pool().peers().process(self.peer), &key?).ok();
                *service.network.targets.entry(self.window).or_default().entry(self.peer).or_insert_with(open)
            })
        })
    }

    /// Starts a put or a get of the contiguous bytes at `offset`. `promise` completes when the origin's are free.
    pub fn copy(self, target: RemoteMemory, offset: usize, transfer: &Transfer, promise: Option<Promise>) {
        let access = if transfer.action == Action::Put { Access::Put } else { Access::Get };
        let local = transfer.local().slice(0, transfer.len);
        with_service(|service, router| {
            let network = &mut service.network;
            network.accesses += 1;
            network.unsettled.insert(self.peer, network.accesses);
            let token = promise.map(|promise| Token(network.promises.insert(promise) as u32));
            router.network().expect("a target comes from a port").access(access, target, offset, &local, token);
        });
    }
}

/// Completes, at both ends, the accesses to the processes that are `wanted`.
pub fn settle(wanted: impl Fn(Peer) -> bool) {
    let flushes = with_service(|service, router| {
        let flush = |(&process, &last): (&Peer, &u64)| {
            let port = router.network().filter(|_| wanted(process))?;
            let (request, promise) = Request::promise();
            port.flush(pool().peers().process(process), Token(service.network.promises.insert(promise) as u32));
            Some((process, last, request))
        };
        Vec::from_iter(service.network.unsettled.iter().filter_map(flush))
    });
    for (process, last, request) in flushes {
        request.settle();
        with_service(|service, _| {
            if service.network.unsettled.get(&process) == Some(&last) {
                service.network.unsettled.remove(&process);
            }
        });
    }
}
