//! One side's part in moving a contiguous message within a node, chunk by chunk.
//!
//! The receiver can always finish alone, by reading the sender's memory. Where the sender may have a core, it is
//! invited to help, and each chunk goes to whoever claims it first. So a side that computes does not delay the other.

use std::ops::Range;

use super::frames::Frame;
use super::rendezvous::{Sent, reply, stream};
use crate::datatype::Buffer;
use crate::process::Process;
use crate::sys::cross_memory::Direction;
use crate::transport::method::Method;
use crate::transport::shm::{Claim, Remote};
use crate::transport::{Activity, Body, Wire};

/// The largest chunk of a single copy: small enough for an even split, large enough to hide the system call.
const CHUNK: usize = 512 << 10;
/// How much one side moves before it lets go of the worker.
const TURN: usize = 4 << 20;

/// A part touches its transfer only after taking a chunk, which proves that unfinished.
pub struct Part {
    pub direction: Direction,
    pub send: u32,
    pub receive: u32,
    /// Cut to the bytes that move.
    buffer: Buffer,
    peer: Process,
    /// Of the peer's buffer.
    address: u64,
    /// Whether the sender sends its chunks as frames.
    pub streams: bool,
    chunk: usize,
    /// The chunks that are this side's alone.
    own: Range<usize>,
    shared: Sharing,
}

enum Sharing {
    None,
    /// The receiver is yet to invite the sender.
    Intended(Method),
    /// The sender is yet to look up the claim of this number.
    Invited(u32),
    Open(Claim),
}

/// What came of a part's turn.
pub struct Turn {
    /// The peer has been told of these.
    pub moved: usize,
    /// `Idle` once the part is over.
    pub next: Activity,
}

impl Part {
    /// The receiver's part. With a `method`, it will invite the sender.
    pub fn of_receiver(send: u32, receive: u32, buffer: Buffer, source: Remote, method: Option<Method>) -> Self {
        let len = buffer.len();
        let chunk = if method.is_some() { len.div_ceil(2).next_multiple_of(4096).min(CHUNK) } else { TURN };
        let (peer, address) = (source.process, source.address);
        let (own, shared) = (0..len.div_ceil(chunk), method.map_or(Sharing::None, Sharing::Intended));
        Part { direction: Direction::Read, send, receive, buffer, peer, address, streams: false, chunk, own, shared }
    }

    /// The sender's part, on the invitation `share`.
    pub fn of_sender(peer: Process, share: Frame, buffer: Buffer) -> Option<Self> {
        let Frame::Share { send, receive, address, claim, chunk: chunk @ 1.., streams } = share else { return None };
        let shared = Sharing::Invited(claim);
        Some(Part {
            direction: Direction::Write,
            send,
            receive,
            buffer,
            peer,
            address,
            streams,
            chunk: chunk as usize,
            own: 0..0,
            shared,
        })
    }

    /// Sets up the access to the shared chunks, before the first turn. Returns whether the part is to stand by while
    /// the sender streams.
    pub fn open(&mut self, wire: &mut Wire<Sent>) -> bool {
        match self.shared {
            Sharing::Intended(method) => return self.invite(method, wire),
            Sharing::Invited(serial) => self.shared = Sharing::Open(wire.shm.find_claim(self.peer, serial)),
            Sharing::None | Sharing::Open(_) => {}
        }
        false
    }

    fn invite(&mut self, method: Method, wire: &mut Wire<Sent>) -> bool {
        let streams = method == Method::Stream;
        let (chunk, own) = if streams { (wire.shm.max_payload(), 0) } else { (self.chunk, 1) };
        self.shared = Sharing::None;
        let Some(address) = self.buffer.contiguous() else { return false };
        let Some(claim) = wire.shm.offer_claim(own..self.buffer.len().div_ceil(chunk)) else { return false };
        let share = Frame::Share {
            send: self.send,
            receive: self.receive,
            address: address as u64,
            streams,
            claim: claim.serial(),
            chunk: chunk as u32,
        };
        reply(&mut wire.backlog, self.peer, share);
        (self.chunk, self.own, self.shared) = (chunk, 0..own, Sharing::Open(claim));
        streams
    }

    /// A single copy goes from both ends, so that each core meets the same half again. A stream goes in order.
    fn next_chunk(&mut self) -> Option<Range<usize>> {
        let from_back = self.direction == Direction::Write && !self.streams;
        let index = self.own.next().or_else(|| match &self.shared {
            Sharing::Open(claim) if from_back => claim.take_back(),
            Sharing::Open(claim) => claim.take_front(),
            _ => None,
        })?;
        let len = self.buffer.len();
        Some(len.min(index * self.chunk)..len.min((index + 1) * self.chunk))
    }

    pub fn take_turn(&mut self, wire: &mut Wire<Sent>) -> Turn {
        if self.streams {
            return self.stream(wire);
        }
        let (peer, address, send, receive, node) = (self.peer, self.address, self.send, self.receive, wire.shm.node());
        let mut moved = 0;
        while moved < TURN
            && let Some(chunk) = self.next_chunk()
        {
            if node.may_copy_with(peer)
                && node.copy(self.direction, &self.buffer, Remote { process: peer, address }, chunk.clone())
            {
                moved += chunk.len();
            } else if self.direction == Direction::Read {
                reply(
                    &mut wire.backlog,
                    peer,
                    Frame::Want { send, receive, start: chunk.start as u64, end: chunk.end as u64 },
                );
            } else {
                stream(&mut wire.backlog, peer, send, receive, &self.buffer, chunk);
            }
        }
        match (moved as u64, self.direction) {
            (0, _) => {}
            (bytes, Direction::Read) => reply(&mut wire.backlog, peer, Frame::Release { send, bytes }),
            (bytes, Direction::Write) => reply(&mut wire.backlog, peer, Frame::Written { receive, bytes }),
        }
        Turn { moved, next: if moved < TURN { Activity::Idle } else { Activity::Moved } }
    }

    /// Claims a chunk only when its frame has room, so that the receiver can take over all that has not left.
    fn stream(&mut self, wire: &mut Wire<Sent>) -> Turn {
        /// The sender polls in between, since its peer may be streaming to it too.
        const FRAMES: usize = 2;
        let mut moved = 0;
        for _ in 0..FRAMES {
            if !matches!(&self.shared, Sharing::Open(claim) if claim.has_free()) {
                return Turn { moved, next: Activity::Idle };
            }
            if !wire.shm.has_room(self.peer, self.chunk) {
                return Turn { moved, next: Activity::Stalled };
            }
            let Some(chunk) = self.next_chunk() else { break };
            let header = Frame::Data { receive: self.receive, offset: chunk.start as u64 }.into();
            if wire.shm.send(
                self.peer,
                &header,
                Body::Part { buffer: &self.buffer, offset: chunk.start, len: chunk.len() },
            ) {
                moved += chunk.len();
            } else {
                stream(&mut wire.backlog, self.peer, self.send, self.receive, &self.buffer, chunk);
            }
        }
        Turn { moved, next: Activity::Moved }
    }
}
