//! Contiguous puts and gets to other nodes by UCX's RMA, for which capable hardware needs nothing from the target.
//!
//! An origin asks for a target's key, by a frame, before its first such access. These accesses are not ordered with
//! frames, so whatever completes accesses has to [`settle`] them first.

use super::frames::{Action, Frame};
use super::origin::{Completion, Expected};
use super::remote::{self, Remote, Transfer, with_service};
use crate::collections::HashMap;
use crate::datatype::Buffer;
use crate::process::Process;
use crate::request::{Promise, Request};
use crate::transport::{Body, ucx};
use crate::worker::DefaultWire;

/// No frame is too small for a key of this size. A target with a longer one gives none, and is reached by frames.
pub const KEY_ROOM: usize = 4096;

#[derive(Default)]
pub struct Network {
    /// By window and process. `None` for one that gave no key.
    targets: HashMap<u64, HashMap<Process, Option<ucx::Target>>>,
    /// The number of the last access to each process, until that is known to be complete.
    unsettled: HashMap<Process, u64>,
    accesses: u64,
}

impl Network {
    pub fn close(&mut self, wire: &mut DefaultWire, window: u64) {
        let targets = self.targets.remove(&window).into_iter().flatten().filter_map(|(_, target)| target);
        if let Some(port) = &mut wire.ucx {
            targets.for_each(|target| port.close(target));
        }
    }
}

impl Remote {
    /// The target's memory as UCX knows it, unless it cannot be registered.
    pub fn on_network(self) -> Option<ucx::Target> {
        let known = with_service(|service, _| service.network.targets.get(&self.window)?.get(&self.process).copied());
        known.unwrap_or_else(|| {
            let key = Buffer::from_vec(vec![0; KEY_ROOM]);
            let expected = Expected::bytes(key.clone());
            remote::send(self.process, Frame::Key { window: self.window }, Body::Bytes(&[]), Some(expected));
            remote::complete(self.process, Completion::Local);
            let key = Some(key.to_vec()).filter(|key| key.iter().any(|&byte| byte != 0));
            with_service(|service, wire| {
                let open = || wire.ucx.as_mut()?.open(self.process, &key?).ok();
                *service.network.targets.entry(self.window).or_default().entry(self.process).or_insert_with(open)
            })
        })
    }

    /// Starts a put or a get of the contiguous bytes at `offset`. `promise` completes when the origin's are free.
    pub fn copy(self, target: ucx::Target, offset: usize, transfer: &Transfer, promise: Option<Promise>) {
        let (put, local) = (transfer.action == Action::Put, transfer.local().slice(0, transfer.len));
        with_service(|service, wire| {
            let network = &mut service.network;
            network.accesses += 1;
            network.unsettled.insert(self.process, network.accesses);
            wire.ucx.as_mut().expect("a target comes from a port").access(put, target, offset, &local, promise);
        });
    }
}

/// Completes, at both ends, the accesses to the processes that are `wanted`.
pub fn settle(wanted: impl Fn(Process) -> bool) {
    let flushes = with_service(|service, wire| {
        let flush = |(&process, &last): (&Process, &u64)| {
            let port = wire.ucx.as_mut().filter(|_| wanted(process))?;
            let (request, promise) = Request::promise();
            port.flush(process, Some(promise));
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
