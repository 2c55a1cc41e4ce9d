//! The default worker's service: hands each frame to this process's part as an origin or as a target.
//!
//! It runs under the worker's lock and never waits. A frame that finds the gate busy stays in its queue, or in a copy
//! if it came from the network, and all later frames stay behind it.

use std::collections::VecDeque;
use std::sync::Arc;

use super::first_touch::Promises;
use super::frames::{Frame, Refusal};
use super::origin::{Expected, Origin, WindowPromise};
use super::rdma::Rdma;
use super::shapes::Shape;
use super::state::not_attached;
use super::target::{Data, Target, steady};
use crate::base::error::Result;
use crate::coll::to_bytes;
use crate::datatype::Buffer;
use crate::error;
use crate::job::{Peer, Peers};
use crate::launch::fatal::fatal;
use crate::node::Node;
use crate::request::Status;
use crate::transport::{Activity, Body, Flow, Header, Payload, Router};
use crate::worker::{self, Server};

/// One poll goes on for at most so many replies.
const REPLIES_PER_POLL: usize = 256;

pub struct Service {
    node: &'static Node,
    peers: &'static Peers,
    pub(super) origin: Origin,
    pub(super) target: Target,
    pub(super) rdma: Rdma,
    /// Shared, so that they are counted without the worker's lock.
    pub(super) promises: Arc<Promises>,
    /// Frames from the network that come before all others. The first has found the gate busy.
    deferred: VecDeque<(Peer, Header, Vec<u8>)>,
}

impl worker::Service for Service {
    fn progress(&mut self, router: &mut Router, server: Server) -> Activity {
        let ended = if self.peers.any_failed() { self.fail_operations() } else { Activity::Idle };
        self.poll(router, server).max(ended).max(self.origin.wake_overdue(self.node, router.peers()))
    }

    fn has_operations(&self) -> bool {
        self.origin.awaits_any() || self.rdma.has_requests()
    }
}

impl Service {
    pub fn new(node: &'static Node, peers: &'static Peers) -> Self {
        let (origin, target, rdma, promises, deferred) = Default::default();
        Service { node, peers, origin, target, rdma, promises, deferred }
    }

    /// The peer's error, if it has failed. Our frames to it have then been given up, and their buffers are free.
    #[inline(always)]
    pub(super) fn check(&mut self, peer: Peer) -> Result<()> {
        if self.peers.any_failed() { self.check_after_failure(peer) } else { Ok(()) }
    }

    #[cold]
    fn check_after_failure(&mut self, peer: Peer) -> Result<()> {
        self.peers.health(peer).inspect_err(|cause| {
            self.origin.forget(peer).for_each(|promise| self.complete(promise, Err(cause.clone())));
        })
    }

    /// Ends the operations with all peers that have failed.
    #[cold]
    fn fail_operations(&mut self) -> Activity {
        self.target.settle_all(self.peers);
        let targets = self.origin.incomplete().to_vec();
        let failures = targets.into_iter().filter(|&peer| self.check(peer).is_err()).count();
        if failures > 0 { Activity::Moved } else { Activity::Idle }
    }

    pub(super) fn complete(&self, WindowPromise { promise, window }: WindowPromise, result: Result<()>) {
        let blame = |error| match self.target.state(window) {
            Some(state) => state.meta.blame(error),
            None => error,
        };
        promise.complete(result.map(|()| Status::EMPTY).map_err(blame));
    }

    /// Serves the frames that have come, and sends the replies that fit.
    pub(super) fn poll(&mut self, router: &mut Router, server: Server) -> Activity {
        let mut activity = Activity::Idle;
        for _ in 0..REPLIES_PER_POLL {
            if !self.deferred.is_empty() {
                activity |= self.serve_deferred(server);
            }
            if self.deferred.is_empty() {
                // The router counts a frame that is left in its queue as movement, so the handler's view comes first.
                let mut handled = Activity::Idle;
                let polled = router.poll(|from, header, payload, _| {
                    let flow = self.receive(from, header, payload, server);
                    handled |= if flow == Flow::Leave { Activity::Stalled } else { Activity::Moved };
                    flow
                });
                activity |= if handled == Activity::Idle { polled } else { handled };
            }
            if self.target.outbox.is_empty() {
                break;
            }
            self.send_replies(router, server);
        }
        // The program may leave the library before the gate is free.
        if !self.deferred.is_empty() && server == Server::Program {
            self.node.doorbells.own_progress_thread().wake();
        }
        if activity == Activity::Moved {
            router.acknowledge();
        }
        if router.has_work() {
            activity |= router.flush(|token, result| {
                let promise = self.rdma.take_promise(token);
                self.complete(promise, result);
            });
        }
        activity
    }

    /// Serves a frame that has just come, or keeps it for later.
    #[inline(always)]
    pub(super) fn receive(&mut self, from: Peer, header: Header, payload: Payload, server: Server) -> Flow {
        let flow = match self.deferred.is_empty() {
            true => self.serve(from, header, payload, server).unwrap_or_else(|| self.reject(from, header)),
            false => Flow::Leave,
        };
        if payload.may_stay() {
            return flow;
        }
        if flow == Flow::Leave {
            let mut bytes = Vec::new();
            payload.append_to(&mut bytes);
            self.deferred.push_back((from, header, bytes));
        }
        // Nothing would wake the progress thread for frames that the network has already delivered.
        Flow::Continue
    }

    #[cold]
    pub(super) fn serve_deferred(&mut self, server: Server) -> Activity {
        let mut activity = Activity::Stalled;
        while let Some((from, header, bytes)) = self.deferred.pop_front() {
            if self.serve(from, header, bytes[..].into(), server).unwrap_or_else(|| self.reject(from, header))
                == Flow::Leave
            {
                self.deferred.push_front((from, header, bytes));
                break;
            }
            activity = Activity::Moved;
        }
        activity
    }

    /// A frame that makes no sense ends the job, unless it is a late one from a peer that we have given up.
    #[cold]
    fn reject(&self, from: Peer, header: Header) -> Flow {
        if self.peers.health(from).is_ok() {
            let sender = self.peers.process(from);
            fatal(format_args!("{sender} sent a one-sided frame that makes no sense here: {header:?}"));
        }
        Flow::Continue
    }

    /// Handles one frame. Returns `None` if it is malformed, or names a window that does not exist. It pauses the poll
    /// when a reply or a waiting call is ready, since looking at the next slot may miss the cache.
    #[inline(always)]
    pub(super) fn serve(&mut self, from: Peer, header: Header, payload: Payload, server: Server) -> Option<Flow> {
        let Service { origin, target, .. } = self;
        match Frame::decode(header)? {
            Frame::Access { action, space, offset, len } => {
                if target.access(from, (action, space, offset, len), payload, self.peers)? == Flow::Leave {
                    return Some(Flow::Leave);
                }
            }
            Frame::Describe { serial } => target.describe(from, serial, payload),
            Frame::Select { serial, window, offset } => {
                target.describe(from, serial, payload);
                target.select(from, serial, window, offset)?;
            }
            Frame::Flush => target.reply(from, Frame::Answer),
            Frame::Ping => target.reply(from, Frame::Pong { server }),
            Frame::Key { window } => {
                target.state(window)?;
                target.outbox.push((from, Frame::Answer, Data::Key { window }));
            }
            Frame::Shape { window } => {
                let Shape { size, unit } = target.state(window)?.shape;
                let words = Buffer::from_vec(to_bytes([size as u64, unit as u64]));
                target.outbox.push((from, Frame::Answer, Data::Large(words)));
            }
            Frame::Lock { window, request } => {
                target.lock(from, window, request)?;
                target.settle(window, self.peers);
            }
            Frame::Unlock { window } => {
                target.unlock(from, window)?;
                target.settle(window, self.peers);
                target.reply(from, Frame::Answer);
            }
            Frame::Released { window } => target.settle(window, self.peers),
            Frame::Answer => {
                let Expected { into, promise, .. } = origin.answered(from)?;
                payload.unpack(&into, 0);
                promise.into_iter().for_each(|WindowPromise { promise, .. }| promise.complete(Status::EMPTY));
                return Some(if origin.awaits(from) { Flow::Continue } else { Flow::Pause });
            }
            Frame::Refused { window, offset, answered, cause } => {
                let (state, sender) = (target.state(window)?, self.peers.process(from));
                let error = match cause {
                    Refusal::OutOfRange => not_attached(sender, offset),
                    Refusal::Failure => {
                        error!(ProcFailed, "{sender} cannot serve the access, since a process of the window has failed")
                    }
                };
                match if answered { origin.answered(from)? } else { Expected::default() } {
                    Expected { promise: Some(promise), .. } => self.complete(promise, Err(error)),
                    Expected { covered: true, .. } => {}
                    Expected { .. } => state.note_refusal(error),
                }
            }
            Frame::Settled { window, outcome } => origin.claims.settle(window, from, outcome),
            Frame::Pong { server } => origin.note_pong(from, server),
        }
        Some(if self.target.outbox.is_empty() { Flow::Continue } else { Flow::Pause })
    }

    fn send_replies(&mut self, router: &mut Router, server: Server) {
        let mut outbox = std::mem::take(&mut self.target.outbox);
        for (to, frame, data) in outbox.drain(..) {
            if let Data::Inline(bytes, len) = &data
                && let Header { kind, words } = frame.encode()
                && router.inject(to, kind, &words, Body::Bytes(&bytes[..*len]))
            {
                continue;
            }
            let body = match &data {
                Data::Inline(bytes, len) => Body::Bytes(&bytes[..*len]),
                Data::Large(buffer) => Body::whole(buffer),
                Data::Key { window } => Body::Bytes(self.target.key(router, *window).unwrap_or_default()),
            };
            if body.size() > router.max_payload(to) {
                fatal(format_args!("{} asked for {} bytes in one frame", self.peers.process(to), body.size()));
            }
            if router.try_send(to, &frame.encode(), body) {
                router.allow_injection(to);
                continue;
            }
            let buffer = if let Data::Large(buffer) = &data { steady(buffer) } else { Buffer::from_vec(body.to_vec()) };
            router.backlog.send(to, frame.encode(), buffer, None);
            // The program may leave the library before there is room, and only a local peer could wake our progress
            // thread.
            if server == Server::Program && router.is_remote(to) {
                self.node.doorbells.own_progress_thread().wake();
            }
        }
        self.target.outbox = outbox;
        router.push();
    }
}
