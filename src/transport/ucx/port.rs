//! One worker's end of the transport between nodes: frames as active messages, numbered so that they stay in order.
//!
//! A frame that UCX cannot take at once is sent from its own buffer, and has left only when UCX says so. A *parcel* is
//! a frame whose payload, of any size, stays with the sender until the receiver fetches it by UCX's rendezvous.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use slab::Slab;

use super::journal::{Label, Message};
use super::memory::{self, Targets};
use super::order::Order;
use super::worker::{Issued, Worker};
use super::{Exposure, Network, Target};
use crate::datatype::{Buffer, Span};
use crate::error::Result;
use crate::fatal::fatal;
use crate::process::Process;
use crate::transport::shm::Node;
use crate::transport::{Activity, Body, Flow, Header, Payload};

/// How many frames to one process UCX holds at a time.
const WINDOW: usize = 64;
/// With so many operations under way, each further put or get first lets UCX work.
const BUSY: usize = 256;
/// A label's last word is the kind, the sender, and the low bits of the frame's number.
const SEQUENCE_BITS: u32 = 32;

fn label(header: &Header, from: Process, sequence: u32) -> Label {
    let [first, second, third] = header.words;
    [first, second, third, (u64::from(from.0) << 8 | u64::from(header.kind)) << SEQUENCE_BITS | u64::from(sequence)]
}

fn read_label([first, second, third, last]: Label) -> (Header, Process, u32) {
    let above = last >> SEQUENCE_BITS;
    (Header { kind: above as u8, words: [first, second, third] }, Process((above >> 8) as u32), last as u32)
}

/// The sender and the number of a frame that has come. It must be from another node, for only a neighbour's frames may
/// give addresses in memory.
fn origin(label: Label, node: &Node, job_size: usize) -> (Process, u32) {
    let (_, from, sequence) = read_label(label);
    if from.index() >= job_size || node.place_of(from).is_some() {
        fatal(format_args!("a frame from another node claims to be from rank {}, which is on none", from.0));
    }
    (from, sequence)
}

struct Peer<T> {
    /// The number of the next frame to it.
    sequence: u32,
    /// The frames that UCX holds, oldest first. Their tokens go back in this order.
    window: VecDeque<Held<T>>,
    order: Order<Message>,
}

impl<T> Default for Peer<T> {
    fn default() -> Self {
        Peer { sequence: 0, window: VecDeque::new(), order: Order::default() }
    }
}

impl<T> Peer<T> {
    #[inline(always)]
    fn next_frame(&mut self) -> u32 {
        let sequence = self.sequence;
        self.sequence = sequence.wrapping_add(1);
        sequence
    }
}

struct Held<T> {
    sequence: u32,
    has_left: bool,
    token: Option<T>,
}

enum Task<T> {
    /// The frame of this number in a peer's window.
    Frame(Process, u32),
    Other(T),
}

/// Counts all that can wake a process. Summed over a job, the two are equal just when nothing is under way.
///
/// A frame ends at its receiver, and an operation where it began. A parcel's sending may rest for any time, so it
/// counts as begun by the receiver that fetches or refuses it.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub begun: u64,
    pub ended: u64,
}

pub struct Port<T> {
    network: &'static Network,
    number: usize,
    peers: FxHashMap<Process, Peer<T>>,
    /// Frames whose turn has come.
    ready: VecDeque<Message>,
    /// Those that have been handed on and not yet fetched.
    parcels: Slab<Message>,
    traffic: Traffic,
    /// Before the worker, so that they are dropped first.
    targets: Targets,
    worker: Worker<Task<T>>,
}

impl<T> Port<T> {
    /// The most processes that a label can tell apart.
    pub const PROCESSES: usize = 1 << 24;

    /// Creates the port of worker `number`. Others can reach it after the launcher's next fence.
    pub fn new(network: &'static Network, number: usize) -> Result<Self> {
        let worker = Worker::new(network, number)?;
        network.watcher().add(number, worker.descriptor()?)?;
        let (peers, ready, parcels, traffic, targets) = Default::default();
        Ok(Port { network, number, peers, ready, parcels, traffic, targets, worker })
    }

    /// Whether `process` is on another node.
    #[inline]
    pub fn reaches(&self, process: Process) -> bool {
        self.network.node().place_of(process).is_none()
    }

    /// The largest payload of a frame that is no parcel.
    #[inline]
    pub fn max_payload(&self) -> usize {
        self.network.eager_limit()
    }

    /// Sends a frame if it can leave at once. The default worker has a helper thread to finish what it begins, so
    /// there a copy in the window is as good.
    pub fn try_send(&mut self, to: Process, header: &Header, body: Body) -> bool {
        if self.send_now(to, header, body) {
            return true;
        }
        let copied = self.number == 0 && self.has_room(to);
        if copied {
            self.send(to, header, Buffer::from_vec(body.to_vec()), None);
        }
        copied
    }

    fn send_now(&mut self, to: Process, header: &Header, body: Body) -> bool {
        let peer = self.peers.entry(to).or_default();
        let sent = self.worker.send_now(to, &label(header, self.network.me(), peer.sequence), body);
        peer.sequence = peer.sequence.wrapping_add(sent.into());
        self.traffic.begun += u64::from(sent);
        sent
    }

    /// Whether [`send`](Self::send) may be called.
    pub fn has_room(&self, to: Process) -> bool {
        self.peers.get(&to).is_none_or(|peer| peer.window.len() < WINDOW)
    }

    /// Starts to send a frame. Its token comes back once it and all before it have left.
    pub fn send(&mut self, to: Process, header: &Header, payload: Buffer, token: Option<T>) {
        let sequence = self.peers.entry(to).or_default().next_frame();
        let issued = self.worker.issue_send(to, label(header, self.network.me(), sequence), payload, false);
        self.hold(issued, to, sequence, token);
    }

    /// Sends a frame unless others to `to` have yet to leave. Only if it cannot leave at once does it get a `token`.
    #[inline(always)]
    pub fn send_first(&mut self, to: Process, header: &Header, payload: Span, token: impl FnOnce() -> T) -> bool {
        let Some(peer) = self.peers.get_mut(&to).filter(|peer| peer.window.is_empty()) else { return false };
        let sequence = peer.next_frame();
        let issued = self.worker.issue_send(to, label(header, self.network.me(), sequence), payload.into(), false);
        match Worker::<T>::unless_over(issued) {
            Some(issued) => self.hold(issued, to, sequence, Some(token())),
            None => self.traffic.begun += 1,
        }
        true
    }

    fn hold(&mut self, issued: Issued, to: Process, sequence: u32, token: Option<T>) {
        self.peers.entry(to).or_default().window.push_back(Held { sequence, has_left: false, token });
        // The frame, and the operation that sends it.
        self.traffic.begun += 2;
        self.worker.keep(issued, to, Task::Frame(to, sequence));
    }

    /// Sends a parcel. In place of the payload its receiver sees two little-endian words: the payload's size, and a
    /// number other than 0 by which to fetch or to refuse it. Either brings the token back.
    pub fn send_parcel(&mut self, to: Process, header: &Header, payload: Buffer, token: T) {
        let sequence = self.peers.entry(to).or_default().next_frame();
        self.traffic.begun += 1;
        self.worker.send(to, label(header, self.network.me(), sequence), payload, true, Task::Other(token));
    }

    /// Starts to bring a parcel's payload into `buffer`, as far as it fits.
    pub fn fetch(&mut self, parcel: u64, buffer: Buffer, token: T) {
        let parcel = self.take_parcel(parcel);
        self.traffic.begun += 1;
        self.worker.fetch(read_label(parcel.label).1, parcel, buffer, Task::Other(token));
    }

    pub fn refuse(&mut self, parcel: u64) {
        let parcel = self.take_parcel(parcel);
        self.worker.release(parcel);
    }

    fn take_parcel(&mut self, number: u64) -> Message {
        self.traffic.begun += 1;
        let parcel = self.parcels.try_remove((number as usize).wrapping_sub(1));
        parcel.unwrap_or_else(|| fatal(format_args!("a frame from another node names the unknown parcel {number}")))
    }

    /// Hands the frames that have come to `handle`. Returns whether anything happened.
    #[inline]
    pub fn poll(&mut self, mut handle: impl FnMut(Process, Header, Payload) -> Flow) -> bool {
        // While frames wait here, the rest wait in the network and hold up their senders.
        if self.ready.is_empty() && !self.receive() {
            return false;
        }
        while let Some(message) = self.ready.pop_front() {
            let (header, from, _) = read_label(message.label);
            self.traffic.ended += 1;
            let flow = if let Some(bytes) = message.bytes() {
                let flow = handle(from, header, bytes.into());
                self.worker.release(message);
                flow
            } else {
                let words = [message.size() as u64, self.parcels.insert(message) as u64 + 1].map(u64::to_le_bytes);
                handle(from, header, words.as_flattened().into())
            };
            if flow == Flow::Pause {
                break;
            }
        }
        // A thread that sleeps may await what we have taken from under the watcher's eyes.
        self.network.node().bell().tap();
        true
    }

    fn receive(&mut self) -> bool {
        let mut any = self.worker.progress();
        while let Some(message) = self.worker.next_arrival() {
            let (from, sequence) = origin(message.label, self.network.node(), self.network.job_size());
            self.peers.entry(from).or_default().order.admit(sequence, message, |due| self.ready.push_back(due));
            any = true;
        }
        any
    }

    /// Gives `done` the token of all that has ended. Returns whether anything has.
    pub fn collect(&mut self, mut done: impl FnMut(T)) -> bool {
        let mut any = false;
        while let Some(task) = self.worker.next_finished() {
            any = true;
            self.traffic.ended += 1;
            match task {
                Task::Other(token) => done(token),
                Task::Frame(to, sequence) => {
                    let window = &mut self.peers.entry(to).or_default().window;
                    window
                        .iter_mut()
                        .find(|held| held.sequence == sequence)
                        .into_iter()
                        .for_each(|held| held.has_left = true);
                    while let Some(held) = window.pop_front_if(|held| held.has_left) {
                        held.token.into_iter().for_each(&mut done);
                    }
                }
            }
        }
        any
    }

    pub fn traffic(&self) -> Traffic {
        self.traffic
    }

    /// Has the next event ring this process's bells, unless there is something to do now.
    pub fn watch(&mut self) -> Activity {
        if !self.ready.is_empty() || !self.worker.arm() {
            return Activity::Moved;
        }
        match self.worker.descriptor() {
            Ok(descriptor) if self.network.watcher().watch(self.number, descriptor) => Activity::Idle,
            _ => Activity::Stalled,
        }
    }

    /// Lets other nodes reach a buffer that is contiguous and not empty.
    pub fn expose(&self, buffer: &Buffer) -> Result<Exposure> {
        Exposure::new(self.network.library(), buffer)
    }

    /// Prepares for accesses to the memory for which `process` gave this [key](Exposure::key).
    pub fn open(&mut self, process: Process, key: &[u8]) -> Result<Target> {
        self.targets.open(&mut self.worker, self.network.library(), process, key)
    }

    /// Forgets a target that has been flushed.
    pub fn close(&mut self, target: Target) {
        self.targets.close(target);
    }

    /// Starts to write the contiguous `local` to the target's bytes from `offset` on, or without `put` to read it from
    /// there. The token comes back when `local` is free.
    pub fn access(&mut self, put: bool, target: Target, offset: usize, local: &Buffer, token: T) {
        if self.worker.unfinished() >= BUSY {
            self.receive();
        }
        self.traffic.begun += 1;
        self.targets.access(&mut self.worker, put, target, offset, local, Task::Other(token));
    }

    /// Hands back `token` once all accesses to `process` so far are complete at both ends.
    pub fn flush(&mut self, process: Process, token: T) {
        self.traffic.begun += 1;
        memory::flush(&mut self.worker, process, Task::Other(token));
    }
}

impl<T> Drop for Port<T> {
    fn drop(&mut self) {
        let early = self.peers.drain().flat_map(|(_, peer)| peer.order.into_early());
        self.ready.drain(..).chain(self.parcels.drain()).chain(early).for_each(|message| self.worker.release(message));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz;

    #[test]
    fn a_label_holds_the_extremes_of_each_field() {
        let last = Process(Port::<()>::PROCESSES as u32 - 1);
        for (kind, from, sequence) in [(u8::MAX, Process(0), 0), (0, last, 0), (0, Process(0), u32::MAX)] {
            let header = Header { kind, words: [1, u64::MAX, 3] };
            assert_eq!(read_label(label(&header, from, sequence)), (header, from, sequence));
        }
    }

    #[test]
    fn fuzz_frames_from_other_nodes() {
        let node = Node::simulate(1, false)[0];
        fuzz::run(100, |rng| {
            let (mut orders, mut delivered) = (<[Order<u32>; 4]>::default(), [0; 4]);
            for _ in 0..40 {
                let last = fuzz::word(rng, 4) << 40 | rng.u64(..256) << 32 | fuzz::word(rng, 5) & u64::from(u32::MAX);
                let bits = [rng.u64(..), rng.u64(..), rng.u64(..), last];
                let (header, from, sequence) = read_label(bits);
                assert_eq!(label(&header, from, sequence), bits);
                fuzz::until_refused(|| {
                    let (from, sequence) = origin(bits, node, orders.len());
                    orders[from.index()].admit(sequence, sequence, |due| {
                        assert_eq!(due, delivered[from.index()]);
                        delivered[from.index()] += 1;
                    });
                });
            }
            assert_eq!(delivered[node.me().index()], 0);
        });
    }
}
