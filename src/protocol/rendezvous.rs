//! Transfers whose sender waits for the receiver: large messages, synchronous ones, and all while throttled.
//!
//! Each side counts down the bytes not yet accounted for, and completes at zero. A byte moves in one of three ways: the
//! receiver reads it from the sender's memory, the sender writes it to the receiver's, or it goes through the transport
//! as a stream. Where the kernel refuses a copy, just that chunk becomes a stream. Between nodes a large message is a
//! parcel, which the transport moves whole.

use std::collections::VecDeque;
use std::ops::Range;

use slab::Slab;

use super::Envelope;
use super::frames::{Frame, Offer};
use crate::completion::{Outcome, Pending, Record, Status};
use crate::datatype::Buffer;
use crate::error;
use crate::error::Error;
use crate::process::Process;
use crate::sys::cross_memory::Direction;
use crate::transport::shm::{Claim, Node, Remote};
use crate::transport::{Activity, Backlog, Payload, Wire};

/// The largest chunk of a shared copy: small enough for an even split, large enough to hide the system call.
const CHUNK: usize = 512 << 10;
/// How much one side copies before it lets go of the worker.
const COPY_TURN: usize = 4 << 20;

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
}

/// One side's part in a single copy. It touches the transfer only after taking a chunk, which proves it unfinished.
struct Copy {
    direction: Direction,
    send: u32,
    receive: u32,
    /// Cut to the bytes that move.
    buffer: Buffer,
    remote: Remote,
    /// The chunks that are this side's alone.
    own: Range<usize>,
    /// The chunks that go to whoever takes them first.
    shared: Sharing,
}

enum Sharing {
    None,
    /// The receiver is yet to invite the sender.
    Intended,
    /// The sender is yet to look up the claim of this number.
    Invited(u32),
    Open(Claim),
}

/// The size of each chunk of a copy of `len` bytes, on which both sides agree.
fn chunk_size(len: usize) -> usize {
    len.div_ceil(2).next_multiple_of(4096).min(CHUNK).max(len.div_ceil(Claim::MAX_CHUNKS))
}

impl Copy {
    fn next_chunk(&mut self) -> Option<Range<usize>> {
        let chunk = self.own.next().or_else(|| match (&self.shared, self.direction) {
            (Sharing::Open(claim), Direction::Read) => claim.take_front(),
            (Sharing::Open(claim), Direction::Write) => claim.take_back(),
            _ => None,
        })?;
        let (len, size) = (self.buffer.len(), chunk_size(self.buffer.len()));
        Some(len.min(chunk * size)..len.min((chunk + 1) * size))
    }
}

pub struct Transfers {
    node: &'static Node,
    double_copy_limit: usize,
    sends: Slab<Outgoing>,
    receives: Slab<Incoming>,
    copies: VecDeque<Copy>,
    claims_offered: u32,
}

impl Transfers {
    pub fn new(node: &'static Node, double_copy_limit: usize) -> Self {
        let (sends, receives, copies) = Default::default();
        Transfers { node, double_copy_limit, sends, receives, copies, claims_offered: 0 }
    }

    /// The address of `buffer`, if a single copy with `peer` is possible and the size calls for one.
    #[inline]
    pub fn address_to_offer(&self, peer: Process, buffer: &Buffer) -> Option<u64> {
        let worthwhile = buffer.len() > self.double_copy_limit && self.node.may_copy_with(peer);
        buffer.contiguous().filter(|_| worthwhile).map(|address| address as u64)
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
            let receive = self.receives.insert(Incoming { envelope, receive: into, len, left: len }) as u32;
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
        let receive = self.receives.insert(Incoming { envelope, receive: into, len: offer.len, left: wanted }) as u32;
        let Some(address) = offer.address.filter(|_| self.address_to_offer(from, &buffer).is_some()) else {
            return reply(backlog, from, Frame::Want { send, receive, start: 0, end: wanted as u64 });
        };
        let own = 0..wanted.div_ceil(chunk_size(wanted));
        let share = own.len() > 1 && wanted == offer.len && from != self.node.me() && !self.node.crowded();
        let (remote, shared) =
            (Remote { process: from, address }, if share { Sharing::Intended } else { Sharing::None });
        self.copies.push_back(Copy { direction: Direction::Read, send, receive, buffer, remote, own, shared });
    }

    /// Records what a frame says about a transfer. `None` if it fits none.
    pub fn handle(&mut self, from: Process, frame: Frame, payload: Payload, backlog: &mut Backlog<Sent>) -> Option<()> {
        match frame {
            Frame::Release { send, bytes } => self.count_sent(send, bytes as usize),
            Frame::Written { receive, bytes } => self.count_received(receive, bytes as usize),
            Frame::Data { receive, offset } => {
                payload.unpack(&self.receives.get(receive as usize)?.receive.buffer, offset as usize);
                self.count_received(receive, payload.size())
            }
            Frame::Want { send, receive, start, end } => {
                let buffer = &self.sends.get(send as usize)?.buffer;
                let range = Some(start as usize..end as usize)
                    .filter(|range| !range.is_empty() && range.end <= buffer.len())?;
                stream(backlog, from, send, receive, buffer, range);
                Some(())
            }
            Frame::Share { send, receive, address, claim } => {
                let buffer = self.sends.get(send as usize)?.buffer.clone();
                let (remote, shared) = (Remote { process: from, address }, Sharing::Invited(claim));
                if self.node.may_copy_with(from) {
                    self.copies.push_back(Copy {
                        direction: Direction::Write,
                        send,
                        receive,
                        buffer,
                        remote,
                        own: 0..0,
                        shared,
                    });
                }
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
            let Incoming { envelope, receive, len, .. } = self.receives.remove(receive as usize);
            receive.pending.complete(outcome(envelope, len, receive.buffer.len()));
        }
        Some(())
    }

    #[inline(always)]
    pub fn has_copies(&self) -> bool {
        !self.copies.is_empty()
    }

    /// Takes a turn at the oldest copy, and sends what waits.
    #[inline(never)]
    pub fn work(&mut self, wire: &mut Wire<Sent>) -> Activity {
        let Some(mut copy) = self.copies.pop_front() else { return self.flush(wire) };
        self.open(&mut copy, wire);
        self.flush(wire);
        if self.take_turn(&mut copy, &mut wire.backlog) {
            self.copies.push_back(copy);
        }
        self.flush(wire);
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

    /// Sets up this side's access to the shared chunks.
    fn open(&mut self, copy: &mut Copy, wire: &mut Wire<Sent>) {
        match copy.shared {
            Sharing::Intended => {
                self.claims_offered = self.claims_offered.wrapping_add(1);
                copy.shared = Sharing::None;
                if let (Some(address), Some(claim)) =
                    (copy.buffer.contiguous(), wire.shm.offer_claim(self.claims_offered, copy.own.end))
                {
                    let share = Frame::Share {
                        send: copy.send,
                        receive: copy.receive,
                        address: address as u64,
                        claim: claim.serial(),
                    };
                    reply(&mut wire.backlog, copy.remote.process, share);
                    (copy.own, copy.shared) = (0..1, Sharing::Open(claim));
                }
            }
            Sharing::Invited(serial) => copy.shared = Sharing::Open(wire.shm.find_claim(copy.remote.process, serial)),
            Sharing::None | Sharing::Open(_) => {}
        }
    }

    /// Copies some chunks and accounts for them on both sides. Returns whether more may be left.
    fn take_turn(&mut self, copy: &mut Copy, backlog: &mut Backlog<Sent>) -> bool {
        let (peer, send, receive) = (copy.remote.process, copy.send, copy.receive);
        let mut copied = 0;
        while copied < COPY_TURN
            && let Some(chunk) = copy.next_chunk()
        {
            if self.node.copy(copy.direction, &copy.buffer, copy.remote, chunk.clone()) {
                copied += chunk.len();
            } else if copy.direction == Direction::Read {
                reply(backlog, peer, Frame::Want { send, receive, start: chunk.start as u64, end: chunk.end as u64 });
            } else {
                stream(backlog, peer, send, receive, &copy.buffer, chunk);
            }
        }
        if copied > 0 && copy.direction == Direction::Read {
            reply(backlog, peer, Frame::Release { send, bytes: copied as u64 });
            self.count_received(receive, copied);
        } else if copied > 0 {
            reply(backlog, peer, Frame::Written { receive, bytes: copied as u64 });
            self.count_sent(send, copied);
        }
        copied >= COPY_TURN
    }
}

fn stream(backlog: &mut Backlog<Sent>, to: Process, send: u32, receive: u32, buffer: &Buffer, range: Range<usize>) {
    let (header, token) = (Frame::Data { receive, offset: 0 }.into(), Sent::Stream { send, bytes: range.len() });
    backlog.stream(to, header, buffer.clone(), range, token);
}
