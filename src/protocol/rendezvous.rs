//! Transfers whose sender waits for the receiver: large messages, synchronous ones, and all while throttled.
//!
//! Each side counts down the bytes not yet accounted for, and completes at zero. A byte moves in one of three ways: the
//! receiver reads it from the sender's memory, the sender writes it to the receiver's, or it goes through the transport
//! as a stream. Where the kernel refuses a copy, just that chunk becomes a stream. Between nodes a large message is a
//! parcel, which the transport moves whole.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use slab::Slab;

use super::Envelope;
use super::chunks::Part;
use super::frames::{Frame, Offer};
use crate::completion::{Outcome, Pending, Record, Status};
use crate::datatype::Buffer;
use crate::error;
use crate::error::Error;
use crate::process::Process;
use crate::sys::cache::BEYOND_CACHE;
use crate::sys::cross_memory::Direction;
use crate::transport::method::{Chooser, Method};
use crate::transport::shm::{Node, Remote};
use crate::transport::{Activity, Backlog, Payload, Wire};

/// How long one side of a stream waits for the other before it moves the rest by single copies.
const STANDBY: Duration = Duration::from_micros(30);

/// A receive that is posted or matched.
pub struct Receive {
    pub buffer: Buffer,
    pub pending: Pending,
}

/// What follows when something in the backlog has left.
pub enum Sent {
    Nothing,
    Message(Pending),
    Stream { send: u32, bytes: usize },
    Fetched { receive: u32, bytes: usize },
}

pub fn reply(backlog: &mut Backlog<Sent>, to: Process, frame: Frame) {
    backlog.push(to, frame.into(), Buffer::empty(), Sent::Nothing);
}

/// That of a message of `len` bytes received into `room` bytes.
#[inline(always)]
pub fn outcome(envelope: Envelope, len: usize, room: usize) -> Outcome {
    Outcome { status: envelope.status(len.min(room)), error: (len > room).then(|| truncation(envelope, len, room)) }
}

#[cold]
fn truncation(envelope: Envelope, len: usize, room: usize) -> Error {
    let (source, tag) = (envelope.source(), envelope.tag());
    error!(Truncate, "the message from rank {source} with tag {tag} has {len} bytes, but the buffer holds {room}")
        .with_sent_size(len)
}

struct Outgoing {
    to: Process,
    envelope: Envelope,
    buffer: Buffer,
    pending: Pending,
    left: usize,
    /// What the request ends with.
    status: Status,
}

struct Incoming {
    envelope: Envelope,
    receive: Receive,
    /// The size of the message, which may exceed the buffer's.
    len: usize,
    left: usize,
    /// Whether the chooser counts this transfer.
    is_timed: bool,
    /// Our part, while the sender streams.
    standby: Option<Part>,
}

impl Incoming {
    fn new(envelope: Envelope, receive: Receive, len: usize, left: usize) -> Self {
        Incoming { envelope, receive, len, left, is_timed: false, standby: None }
    }
}

pub struct Transfers {
    node: &'static Node,
    double_copy_limit: usize,
    /// Absent where the user has asked for single copies always.
    chooser: Option<Chooser>,
    sends: Slab<Outgoing>,
    receives: Slab<Incoming>,
    parts: VecDeque<Part>,
    standing_by: usize,
    /// Since when we have stood by with no frame of a stream arriving.
    silent_since: Option<Instant>,
    /// Since when none of our streams has found room.
    blocked_since: Option<Instant>,
}

impl Transfers {
    pub fn new(node: &'static Node, double_copy_limit: usize) -> Self {
        let (sends, receives, parts) = Default::default();
        let chooser = (double_copy_limit > 0).then(Chooser::default);
        Transfers {
            node,
            double_copy_limit,
            chooser,
            sends,
            receives,
            parts,
            standing_by: 0,
            silent_since: None,
            blocked_since: None,
        }
    }

    /// The address of `buffer`, if a single copy with `peer` is possible and the size calls for one.
    #[inline]
    pub fn address_to_offer(&self, peer: Process, buffer: &Buffer) -> Option<u64> {
        let worthwhile = buffer.len() > self.double_copy_limit && self.node.may_copy_with(peer);
        buffer.contiguous().filter(|_| worthwhile).map(|address| address as u64)
    }

    /// Whether a message of `len` bytes to a neighbour fits in a frame, and is not worth announcing.
    #[inline(always)]
    pub fn is_copied_twice(&self, len: usize) -> bool {
        len <= self.double_copy_limit.min(self.node.max_payload())
    }

    /// Whether to announce a message that would fit in a frame. Where cores are shared, the wait costs more than a copy.
    #[inline]
    pub fn prefers_copy(&self, address: Option<u64>) -> bool {
        address.is_some() && !self.node.crowded()
    }

    /// Keeps a send until its receiver has answered, and returns its number.
    pub fn keep_send(&mut self, to: Process, envelope: Envelope, buffer: Buffer, pending: Pending) -> u32 {
        self.sends.insert(Outgoing { to, envelope, left: buffer.len(), buffer, pending, status: Status::EMPTY }) as u32
    }

    pub fn recall(&self, record: &Record, backlog: &mut Backlog<Sent>) {
        if let Some((send, outgoing)) = self.sends.iter().find(|(_, outgoing)| outgoing.pending.is_for(record)) {
            reply(backlog, outgoing.to, Frame::Recall { envelope: outgoing.envelope, send: send as u32 });
        }
    }

    /// The number of the parcel that `offer` stands for, if it does.
    pub fn parcel(&self, from: Process, offer: Offer) -> Option<u64> {
        offer.address.filter(|_| self.node.place_of(from).is_none())
    }

    /// Starts the transfer of an announced message that has met its receive.
    pub fn accept(
        &mut self,
        from: Process,
        envelope: Envelope,
        offer: Offer,
        send: u32,
        into: Receive,
        backlog: &mut Backlog<Sent>,
    ) {
        if let Some(parcel) = self.parcel(from, offer) {
            let (buffer, len) = (into.buffer.clone(), offer.len);
            let receive = self.receives.insert(Incoming::new(envelope, into, len, len)) as u32;
            return backlog.fetch(parcel, buffer, Sent::Fetched { receive, bytes: len });
        }
        let wanted = offer.len.min(into.buffer.len());
        if wanted < offer.len || wanted == 0 {
            reply(backlog, from, Frame::Release { send, bytes: (offer.len - wanted) as u64 });
        }
        if wanted == 0 {
            return into.pending.complete(outcome(envelope, offer.len, 0));
        }
        let buffer = into.buffer.slice(0, wanted);
        let receive = self.receives.insert(Incoming::new(envelope, into, offer.len, wanted)) as u32;
        let Some(address) = offer.address.filter(|_| self.address_to_offer(from, &buffer).is_some()) else {
            return reply(backlog, from, Frame::Want { send, receive, start: 0, end: wanted as u64 });
        };
        let share = wanted == offer.len && from != self.node.me() && !self.node.crowded();
        let method = share.then(|| self.chooser.as_mut().map_or(Method::SingleCopy, |chooser| chooser.begin(wanted)));
        self.receives[receive as usize].is_timed = share;
        self.parts.push_back(Part::of_receiver(send, receive, buffer, Remote { process: from, address }, method));
    }

    /// Records what a frame says about a transfer. `None` if it fits none.
    pub fn handle(&mut self, from: Process, frame: Frame, payload: Payload, backlog: &mut Backlog<Sent>) -> Option<()> {
        match frame {
            Frame::Release { send, bytes } => self.count_sent(send, bytes as usize),
            Frame::Written { receive, bytes } => self.count_received(receive, bytes as usize),
            Frame::Data { receive, offset } => {
                self.silent_since = None;
                match self.receives.get(receive as usize)? {
                    Incoming { receive, len: BEYOND_CACHE.., .. } => {
                        payload.unpack_past_cache(&receive.buffer, offset as usize)
                    }
                    Incoming { receive, .. } => payload.unpack(&receive.buffer, offset as usize),
                }
                self.count_received(receive, payload.size())
            }
            Frame::Want { send, receive, start, end } => {
                let buffer = &self.sends.get(send as usize)?.buffer;
                let range = Some(start as usize..end as usize)
                    .filter(|range| !range.is_empty() && range.end <= buffer.len())?;
                stream(backlog, from, send, receive, buffer, range);
                Some(())
            }
            Frame::Share { send, chunk, streams, .. } => {
                let outgoing = self.sends.get(send as usize).filter(|outgoing| outgoing.to == from)?;
                let fits =
                    self.node.place_of(from).is_some() && (!streams || chunk as usize <= self.node.max_payload());
                self.parts.push_back(Part::of_sender(from, frame, outgoing.buffer.clone()).filter(|_| fits)?);
                Some(())
            }
            Frame::Recalled { send, parcel: 0 } => {
                self.sends.try_remove(send as usize).map(|send| send.pending.complete(Status::CANCELLED))
            }
            Frame::Recalled { send, parcel } => {
                reply(backlog, from, Frame::Refuse { parcel });
                self.sends.get_mut(send as usize).map(|send| send.status = Status::CANCELLED)
            }
            Frame::Refuse { parcel } => self.node.place_of(from).is_none().then(|| backlog.refuse(parcel)),
            _ => None,
        }
    }

    fn count_sent(&mut self, send: u32, bytes: usize) -> Option<()> {
        let left = &mut self.sends.get_mut(send as usize)?.left;
        *left = left.checked_sub(bytes)?;
        if *left == 0 {
            let Outgoing { pending, status, .. } = self.sends.remove(send as usize);
            pending.complete(status);
        }
        Some(())
    }

    fn count_received(&mut self, receive: u32, bytes: usize) -> Option<()> {
        let left = &mut self.receives.get_mut(receive as usize)?.left;
        *left = left.checked_sub(bytes)?;
        if *left == 0 {
            let Incoming { envelope, receive, len, is_timed, standby, .. } = self.receives.remove(receive as usize);
            self.standing_by -= usize::from(standby.is_some());
            self.chooser.iter_mut().filter(|_| is_timed).for_each(Chooser::end);
            receive.pending.complete(outcome(envelope, len, receive.buffer.len()));
        }
        Some(())
    }

    #[inline(always)]
    pub fn has_parts(&self) -> bool {
        self.parts.len() | self.standing_by != 0
    }

    /// Gives the oldest part a turn, and sends what waits.
    #[inline(never)]
    pub fn work(&mut self, wire: &mut Wire<Sent>) -> Activity {
        let mut activity = Activity::Idle;
        while let Some(mut part) = self.parts.pop_front() {
            if part.open(wire) {
                // Only a peer that breaks the protocol can have ended the transfer already.
                let Some(incoming) = self.receives.get_mut(part.receive as usize) else { continue };
                incoming.standby = Some(part);
                (self.standing_by, self.silent_since) = (self.standing_by + 1, None);
                continue;
            }
            self.flush(wire);
            activity = self.take_turn(part, wire);
            break;
        }
        activity |= self.flush(wire);
        if self.standing_by > 0 {
            activity |= self.stand_by();
        }
        activity
    }

    fn take_turn(&mut self, mut part: Part, wire: &mut Wire<Sent>) -> Activity {
        let turn = part.take_turn(wire);
        match part.direction {
            _ if turn.moved == 0 => None,
            Direction::Read => self.count_received(part.receive, turn.moved),
            Direction::Write => self.count_sent(part.send, turn.moved),
        };
        let blocked = turn.moved == 0 && turn.next == Activity::Stalled;
        if !blocked {
            self.blocked_since = None;
        } else if has_lasted(&mut self.blocked_since) {
            part.streams = false;
        }
        if turn.next != Activity::Idle {
            self.parts.push_back(part);
        }
        if blocked { Activity::Stalled } else { Activity::Moved }
    }

    /// Takes over from senders that have gone silent.
    fn stand_by(&mut self) -> Activity {
        if !has_lasted(&mut self.silent_since) {
            return Activity::Stalled;
        }
        self.parts.extend(self.receives.iter_mut().filter_map(|(_, incoming)| incoming.standby.take()));
        self.standing_by = 0;
        Activity::Moved
    }

    fn flush(&mut self, wire: &mut Wire<Sent>) -> Activity {
        wire.flush(|sent| match sent {
            Sent::Nothing => {}
            Sent::Message(pending) => pending.complete(Status::EMPTY),
            Sent::Stream { send, bytes } => _ = self.count_sent(send, bytes),
            Sent::Fetched { receive, bytes } => _ = self.count_received(receive, bytes),
        })
    }
}

/// Whether a state has lasted too long. It began at `since`, or else begins now.
fn has_lasted(since: &mut Option<Instant>) -> bool {
    let now = Instant::now();
    now - *since.get_or_insert(now) >= STANDBY
}

pub fn stream(backlog: &mut Backlog<Sent>, to: Process, send: u32, receive: u32, buffer: &Buffer, range: Range<usize>) {
    let (header, token) = (Frame::Data { receive, offset: 0 }.into(), Sent::Stream { send, bytes: range.len() });
    backlog.stream(to, header, buffer.clone(), range, token);
}
