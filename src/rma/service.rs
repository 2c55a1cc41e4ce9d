//! The default worker's service: hands each frame to this process's part as an origin or as a target.

use super::frames::Frame;
use super::origin::{Expected, Origin};
use super::rdma::Rdma;
use super::state::not_attached;
use super::target::{Data, Target};
use crate::datatype::Buffer;
use crate::job::{Peer, Peers};
use crate::launch::fatal::fatal;
use crate::node::Node;
use crate::request::Status;
use crate::transport::{Activity, Body, Flow, Header, Payload, Router, Token};
use crate::worker::{self, Server};

/// One poll goes on for at most so many replies.
const REPLIES_PER_POLL: usize = 256;

pub struct Service {
    node: &'static Node,
    peers: &'static Peers,
    pub(super) origin: Origin,
    pub(super) target: Target,
    pub(super) rdma: Rdma,
}

impl worker::Service for Service {
    fn progress(&mut self, router: &mut Router, server: Server) -> Activity {
        self.poll(router, server).max(self.origin.wake_overdue(self.node, router.peers()))
    }
}

impl Service {
    pub fn new(node: &'static Node, peers: &'static Peers) -> Self {
        Service { node, peers, origin: Origin::default(), target: Target::default(), rdma: Rdma::default() }
    }

    /// Serves the frames that have come, and sends the replies that fit.
    pub(super) fn poll(&mut self, router: &mut Router, server: Server) -> Activity {
        let (mut activity, peers) = (Activity::Idle, router.peers());
        for _ in 0..REPLIES_PER_POLL {
            activity |= router.poll(|from, header, payload, _| {
                let flow = self.serve(from, header, payload, server).unwrap_or_else(|| {
                    fatal(format_args!(
                        "{} sent a one-sided frame that makes no sense here: {header:?}",
                        peers.process(from)
                    ))
                });
                // Nothing would wake the progress thread for frames that the network has already delivered.
                if payload.may_stay() { flow } else { Flow::Continue }
            });
            if self.target.outbox.is_empty() {
                break;
            }
            self.send_replies(router, server);
        }
        if activity == Activity::Moved {
            router.acknowledge();
        }
        if router.has_work() {
            let promises = &mut self.rdma.promises;
            activity |= router
                .flush(|Token(key), result| promises.remove(key as usize).complete(result.map(|()| Status::EMPTY)));
        }
        activity
    }

    /// Handles one frame. Returns `None` if it is malformed, or names a window that does not exist. It pauses the poll
    /// when a reply or a waiting call is ready, since looking at the next slot may miss the cache.
    #[inline(always)]
    pub(super) fn serve(&mut self, from: Peer, header: Header, payload: Payload, server: Server) -> Option<Flow> {
        let Service { origin, target, .. } = self;
        match Frame::decode(header)? {
            Frame::Access { action, space, offset, len } => {
                target.access(from, (action, space, offset, len), payload)?;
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
            Frame::Lock { window, kind } => target.lock(from, window, kind)?,
            Frame::Unlock { window } => {
                target.unlock(from, window)?;
                target.reply(from, Frame::Answer);
            }
            Frame::Released { window } => target.grant(window),
            Frame::Answer => {
                let Expected { into, promise, .. } = origin.answered(from)?;
                payload.unpack(&into, 0);
                promise.into_iter().for_each(|promise| promise.complete(Status::EMPTY));
                return Some(if origin.awaits(from) { Flow::Continue } else { Flow::Pause });
            }
            Frame::Refused { window, offset, answered } => {
                let (state, error) = (target.state(window)?, not_attached(self.peers.process(from), offset));
                match if answered { origin.answered(from)? } else { Expected::default() } {
                    Expected { promise: Some(promise), .. } => promise.complete(Err(state.meta.blame(error))),
                    Expected { covered: true, .. } => {}
                    Expected { .. } => state.note_refusal(error),
                }
            }
            Frame::Granted { window } => origin.grant(window, from),
            Frame::Pong { server } => origin.note_pong(from, server),
        }
        Some(if target.outbox.is_empty() { Flow::Continue } else { Flow::Pause })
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
            let buffer = if let Data::Large(buffer) = &data { buffer.clone() } else { Buffer::from_vec(body.to_vec()) };
            router.backlog.send(to, frame.encode(), buffer, None);
            // The program may leave the library before there is room, and only a local peer could wake our progress
            // thread.
            if server == Server::Program && router.is_remote(to) {
                self.node.doorbells.own_progress_thread().wake();
            }
        }
        self.target.outbox = outbox;
    }
}
