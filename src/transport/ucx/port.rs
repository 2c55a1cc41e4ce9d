//! One worker's port: frames as active messages, numbered so that they stay in order, which UCX does not promise.
//!
//! A frame that UCX cannot take at once is sent from its own buffer, and has left only when UCX says so. An offer is an
//! active message that uses UCX's rendezvous.

use std::collections::VecDeque;

use slab::Slab;

use super::callbacks::{AmHeader, Message};
use super::memory::{self, Registered, Targets};
use super::shared::Shared;
use super::worker::Worker;
use crate::base::collections::HashMap;
use crate::base::error::Result;
use crate::datatype::Buffer;
use crate::job::Process;
use crate::launch::fatal::fatal;
use crate::transport::frame::{Activity, Body, Flow, Header, Offer, Payload, Token};
use crate::transport::network::order::Order;
use crate::transport::network::watcher::Watch;
use crate::transport::network::{Access, Event, Port, Registration, RemoteMemory, Traffic, Wake};

/// How many frames to one process UCX holds at a time.
const WINDOW: usize = 64;
/// With so many operations under way, each further put or get first lets UCX work.
const BUSY: usize = 256;
/// The last word of an active message's header is the kind, the sender's rank, and the low bits of the frame's number.
const SEQUENCE_BITS: u32 = 32;
/// The most that this word can tell apart.
pub const MOST_PROCESSES: usize = 1 << 24;

fn encode(header: &Header, from: u32, sequence: u32) -> AmHeader {
    let [first, second, third] = header.words;
    [first, second, third, (u64::from(from) << 8 | u64::from(header.kind)) << SEQUENCE_BITS | u64::from(sequence)]
}

fn decode([first, second, third, last]: AmHeader) -> (Header, u32, u32) {
    let above = last >> SEQUENCE_BITS;
    (Header { kind: above as u8, words: [first, second, third] }, (above >> 8) as u32, last as u32)
}

#[derive(Default)]
struct Connection {
    /// The number of the next frame to the process.
    sequence: u32,
    /// The frames that UCX holds, oldest first. Their tokens go back in this order.
    window: VecDeque<Held>,
    order: Order<Message>,
}

struct Held {
    sequence: u32,
    /// Once it has left.
    result: Option<Result<()>>,
    token: Option<Token>,
}

enum Operation {
    /// The frame of this number in a connection's window.
    Frame(Process, u32),
    Offer(Token),
    Other(Option<Token>),
}

pub struct UcxPort {
    shared: &'static Shared,
    watch: Watch,
    connections: HashMap<Process, Connection>,
    /// Frames whose turn has come.
    ready: VecDeque<Message>,
    /// The offers that have been handed on and not yet fetched.
    offers: Slab<Message>,
    /// How many of our own offers have not ended.
    offered: usize,
    events: VecDeque<Event>,
    traffic: Traffic,
    /// Before the worker, so that they are dropped first.
    targets: Targets,
    worker: Worker<Operation>,
}

impl UcxPort {
    pub fn new(shared: &'static Shared, number: usize, wake: Wake) -> Result<Self> {
        let worker = Worker::new(shared, number)?;
        let watch = shared.watcher.add(worker.descriptor()?, wake)?;
        let (connections, ready, offers, offered, events, traffic, targets) = Default::default();
        Ok(UcxPort { shared, watch, connections, ready, offers, offered, events, traffic, targets, worker })
    }

    /// Numbers the next frame to `to`, and counts it as begun.
    fn number(&mut self, to: Process, header: &Header) -> (AmHeader, u32) {
        let next = &mut self.connections.entry(to).or_default().sequence;
        let sequence = std::mem::replace(next, next.wrapping_add(1));
        self.traffic.begun += 1;
        (encode(header, self.shared.job.me.rank(), sequence), sequence)
    }

    fn sender_of(&self, message: &Message) -> Process {
        let (job, (_, rank, _)) = (self.shared.job, decode(message.header));
        if rank as usize >= job.size() {
            fatal(format_args!("a frame from another node claims to be from rank {rank}, which the job does not have"));
        }
        job.world.process(rank as usize)
    }

    fn receive(&mut self) -> bool {
        let mut any = self.worker.progress();
        while let Some(message) = self.worker.next_arrival() {
            let (from, (.., sequence)) = (self.sender_of(&message), decode(message.header));
            self.connections.entry(from).or_default().order.admit(sequence, message, |due| self.ready.push_back(due));
            any = true;
        }
        any
    }

    fn take_offer(&mut self, offer: Offer) -> Option<Message> {
        self.offers.try_remove(offer.handle[0] as usize).inspect(|_| self.traffic.begun += 1)
    }

    fn finish(&mut self, operation: Operation, result: Result<()>) {
        self.traffic.ended += 1;
        let (to, sequence) = match operation {
            Operation::Other(token) => return self.events.extend(token.map(|token| Event::Ended(token, result))),
            Operation::Offer(token) => {
                self.offered -= 1;
                return self.events.push_back(Event::Ended(token, result));
            }
            Operation::Frame(to, sequence) => (to, sequence),
        };
        let window = &mut self.connections.entry(to).or_default().window;
        if let Some(held) = window.iter_mut().find(|held| held.sequence == sequence) {
            held.result = Some(result);
        }
        while let Some(Held { result, token, .. }) = window.pop_front_if(|held| held.result.is_some()) {
            self.events.extend(token.zip(result).map(|(token, result)| Event::Ended(token, result)));
        }
    }
}

impl Port for UcxPort {
    fn max_payload(&self) -> usize {
        self.shared.eager_limit
    }

    fn connect(&mut self, process: Process) {
        self.worker.endpoint(process);
    }

    fn try_send(&mut self, to: Process, header: &Header, body: Body) -> bool {
        let connection = self.connections.entry(to).or_default();
        let sent = self.worker.send_now(to, &encode(header, self.shared.job.me.rank(), connection.sequence), body);
        connection.sequence = connection.sequence.wrapping_add(sent.into());
        self.traffic.begun += u64::from(sent);
        sent
    }

    fn has_room(&self, to: Process) -> bool {
        self.connections.get(&to).is_none_or(|connection| connection.window.len() < WINDOW)
    }

    fn send(&mut self, to: Process, header: &Header, payload: Buffer, token: Option<Token>) {
        let (header, sequence) = self.number(to, header);
        self.connections.entry(to).or_default().window.push_back(Held { sequence, result: None, token });
        self.traffic.begun += 1;
        self.worker.send(to, header, payload, false, Operation::Frame(to, sequence));
    }

    fn offer(&mut self, to: Process, header: &Header, data: Buffer, token: Token) {
        let (header, sequence) = self.number(to, header);
        if sequence == 0 {
            // This ends once the connection is set up, and until then keeps our sleeps short.
            self.traffic.begun += 1;
            memory::flush(&mut self.worker, to, Operation::Other(None));
        }
        self.offered += 1;
        self.worker.send(to, header, data, true, Operation::Offer(token));
    }

    fn fetch(&mut self, offer: Offer, buffer: Buffer, token: Token) -> Option<()> {
        let message = self.take_offer(offer)?;
        self.traffic.begun += 1;
        self.worker.fetch(self.sender_of(&message), message, buffer, Operation::Other(Some(token)));
        Some(())
    }

    fn refuse(&mut self, offer: Offer) -> Option<()> {
        self.take_offer(offer).map(|message| self.worker.release(message))
    }

    fn register(&self, buffer: &Buffer) -> Result<Box<dyn Registration>> {
        Ok(Box::new(Registered::new(self.shared.library, buffer)?))
    }

    fn attach(&mut self, process: Process, key: &[u8]) -> Result<RemoteMemory> {
        self.targets.open(&mut self.worker, self.shared.library, process, key)
    }

    fn detach(&mut self, memory: RemoteMemory) {
        self.targets.close(memory);
    }

    fn access(&mut self, access: Access, memory: RemoteMemory, offset: usize, local: &Buffer, token: Option<Token>) {
        if self.worker.unfinished() >= BUSY {
            self.receive();
        }
        self.traffic.begun += 1;
        self.targets.access(&mut self.worker, access, memory, offset, local, Operation::Other(token));
    }

    fn flush(&mut self, process: Process, token: Token) {
        self.traffic.begun += 1;
        memory::flush(&mut self.worker, process, Operation::Other(Some(token)));
    }

    fn poll(&mut self, handle: &mut dyn FnMut(Process, Header, Payload) -> Flow) -> bool {
        // While frames wait here, the rest wait in the network and hold up their senders.
        if self.ready.is_empty() && !self.receive() {
            return false;
        }
        while let Some(message) = self.ready.pop_front() {
            let (from, (header, ..)) = (self.sender_of(&message), decode(message.header));
            self.traffic.ended += 1;
            let flow = if let Some(bytes) = message.bytes() {
                let flow = handle(from, header, bytes.into());
                self.worker.release(message);
                flow
            } else {
                let offer = Offer { len: message.size(), handle: [self.offers.insert(message) as u64, 0] };
                handle(from, header, offer.encode()[..].into())
            };
            if flow != Flow::Continue {
                break;
            }
        }
        true
    }

    fn next_event(&mut self) -> Option<Event> {
        if let Some((process, cause)) = self.worker.next_lost() {
            return Some(Event::Lost(process, cause));
        }
        while let Some((operation, result)) = self.worker.next_finished() {
            self.finish(operation, result);
        }
        self.events.pop_front()
    }

    fn arm(&mut self) -> Activity {
        if !self.ready.is_empty() || !self.events.is_empty() || !self.worker.arm() {
            return Activity::Moved;
        }
        // UCX may not signal that a queued operation can go on, as when a connection over verbs has been set up. Only its
        // keep-alive timer would then wake us, after 20 s. An offer, though, may rightly wait for ever.
        let is_waiting_for_peers = self.worker.unfinished() == self.offered;
        match self.worker.descriptor() {
            Ok(descriptor) if self.shared.watcher.arm(self.watch, descriptor) && is_waiting_for_peers => Activity::Idle,
            _ => Activity::Stalled,
        }
    }

    fn traffic(&self) -> Traffic {
        self.traffic
    }
}

impl Drop for UcxPort {
    fn drop(&mut self) {
        let early = self.connections.drain().flat_map(|(_, connection)| connection.order.into_early());
        self.ready.drain(..).chain(self.offers.drain()).chain(early).for_each(|message| self.worker.release(message));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::fuzz;

    #[test]
    fn a_header_holds_the_extremes_of_each_field() {
        for (kind, from, sequence) in [(u8::MAX, 0, 0), (0, MOST_PROCESSES as u32 - 1, 0), (0, 0, u32::MAX)] {
            let header = Header { kind, words: [1, u64::MAX, 3] };
            assert_eq!(decode(encode(&header, from, sequence)), (header, from, sequence));
        }
    }

    #[test]
    fn fuzz_frames_from_other_nodes() {
        fuzz::run(100, |rng| {
            let (mut order, mut delivered, mut seen) = (Order::default(), 0, Vec::new());
            for _ in 0..40 {
                let last = rng.u64(..) << 32 | fuzz::word(rng, 5) & u64::from(u32::MAX);
                let bits = [rng.u64(..), rng.u64(..), rng.u64(..), last];
                let (header, from, sequence) = decode(bits);
                assert_eq!(encode(&header, from, sequence), bits);
                order.admit(sequence, sequence, |due| assert_eq!(due, std::mem::replace(&mut delivered, due + 1)));
                seen.push(sequence);
            }
            assert_eq!((0..).find(|sequence| !seen.contains(sequence)), Some(delivered));
        });
    }
}
