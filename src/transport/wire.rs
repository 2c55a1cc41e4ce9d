//! All of one worker's transports behind one interface, and the frames that wait for room in them.
//!
//! Frames to one process leave in the order in which they were given. A stream, which is a buffer cut into as many
//! frames as it needs, yields to them, so a large transfer does not hold up small messages. Shared memory carries all
//! that is for this node, and UCX the rest.

use std::collections::VecDeque;
use std::ops::{BitOrAssign, Range};

use rustc_hash::FxHashMap;

use super::shm::{Node, Port};
use super::{Body, Flow, Header, Payload, ucx};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::process::Process;

/// What came of an attempt to make progress, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// There is nothing to do until a bell rings.
    Idle,
    /// There is work that cannot be done now, and no bell will say when it can.
    Stalled,
    Moved,
}

impl BitOrAssign for Activity {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        *self = other.max(*self);
    }
}

/// A frame or a stream that waits, with a token to hand back once it has left.
struct Waiting<T> {
    header: Header,
    buffer: Buffer,
    range: Range<usize>,
    is_parcel: bool,
    token: T,
}

impl<T> Waiting<T> {
    fn whole(header: Header, buffer: Buffer, is_parcel: bool, token: T) -> Self {
        Waiting { header, range: 0..buffer.len(), buffer, is_parcel, token }
    }

    fn hand_to(self, port: &mut ucx::Port<T>, to: Process) {
        let Waiting { header, buffer, range, is_parcel, token } = self;
        match is_parcel {
            true => port.send_parcel(to, &header, buffer, token),
            false => port.send(to, &header, buffer.slice(range.start, range.len()), Some(token)),
        }
    }
}

enum Chore<T> {
    Send(Process, Waiting<T>),
    Fetch(u64, Buffer, T),
    Refuse(u64),
    /// UCX has finished with what this token stood for.
    HandBack(T),
}

struct Queue<T> {
    frames: VecDeque<Waiting<T>>,
    streams: VecDeque<Waiting<T>>,
}

/// What is to be sent later. This is all that a frame's handler can do about sending.
pub struct Backlog<T> {
    /// Frames in the order given, not yet sorted by process: most leave on the first try.
    recent: VecDeque<Chore<T>>,
    queues: FxHashMap<Process, Queue<T>>,
}

impl<T> Backlog<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.queues.is_empty()
    }

    pub fn push(&mut self, to: Process, header: Header, buffer: Buffer, token: T) {
        self.recent.push_back(Chore::Send(to, Waiting::whole(header, buffer, false, token)));
    }

    /// Sends a [parcel](ucx::Port::send_parcel) to a process of another node.
    pub fn push_parcel(&mut self, to: Process, header: Header, buffer: Buffer, token: T) {
        self.recent.push_back(Chore::Send(to, Waiting::whole(header, buffer, true, token)));
    }

    /// Brings the payload of a parcel that has come into `buffer`, as far as it fits.
    pub fn fetch(&mut self, parcel: u64, buffer: Buffer, token: T) {
        self.recent.push_back(Chore::Fetch(parcel, buffer, token));
    }

    pub fn refuse(&mut self, parcel: u64) {
        self.recent.push_back(Chore::Refuse(parcel));
    }

    /// Sends `range` of `buffer` in frames that each have `header`, with the payload's offset as its last word.
    pub fn stream(&mut self, to: Process, header: Header, buffer: Buffer, range: Range<usize>, token: T) {
        self.queue(to).streams.push_back(Waiting { header, buffer, range, is_parcel: false, token });
    }

    fn queue(&mut self, to: Process) -> &mut Queue<T> {
        self.queues.entry(to).or_insert_with(|| Queue { frames: VecDeque::new(), streams: VecDeque::new() })
    }

    #[inline]
    fn has_frames_for(&self, to: Process) -> bool {
        !self.queues.is_empty() && self.queues.get(&to).is_some_and(|queue| !queue.frames.is_empty())
    }
}

pub struct Wire<T> {
    pub shm: Port,
    pub backlog: Backlog<T>,
    /// Only while a job that spans nodes runs.
    pub ucx: Option<Box<ucx::Port<T>>>,
}

impl<T> Wire<T> {
    pub fn new(node: &'static Node, worker: usize) -> Self {
        Wire {
            shm: Port::new(node, worker),
            backlog: Backlog { recent: VecDeque::new(), queues: FxHashMap::default() },
            ucx: None,
        }
    }

    /// Gives the wire of `worker` a port to other nodes, or takes it away.
    pub fn set_port(&mut self, network: Option<&'static ucx::Network>, worker: usize) -> Result<()> {
        self.ucx = network.map(|network| ucx::Port::new(network, worker)).transpose()?.map(Box::new);
        Ok(())
    }

    /// Whether `process` is on another node.
    #[inline]
    pub fn is_remote(&self, process: Process) -> bool {
        self.ucx.as_ref().is_some_and(|port| port.reaches(process))
    }

    /// How many frames wait for room on the way to `process`.
    #[inline]
    pub fn frames_waiting(&self, process: Process) -> usize {
        if self.backlog.queues.is_empty() {
            0
        } else {
            self.backlog.queues.get(&process).map_or(0, |queue| queue.frames.len())
        }
    }

    /// The largest payload of one frame to `to`.
    #[inline]
    pub fn max_payload(&self, to: Process) -> usize {
        match &self.ucx {
            Some(port) if port.reaches(to) => port.max_payload(),
            _ => self.shm.max_payload(),
        }
    }

    /// Sends a frame now, unless there is no room or others wait before it. On failure the express path is closed.
    #[inline]
    pub fn try_send(&mut self, to: Process, header: &Header, body: Body) -> bool {
        if !self.backlog.recent.is_empty() || self.backlog.has_frames_for(to) {
            self.shm.set_express(to, false);
            return false;
        }
        match &mut self.ucx {
            Some(port) if port.reaches(to) => port.try_send(to, header, body),
            _ => self.shm.send(to, header, body),
        }
    }

    /// Hands the frames that have come to `handle`.
    #[inline(always)]
    pub fn poll(&mut self, mut handle: impl FnMut(Process, Header, Payload, &mut Backlog<T>) -> Flow) -> Activity {
        let mut any = self.shm.poll(
            #[inline(always)]
            |from, header, payload| handle(from, header, payload, &mut self.backlog),
        );
        if self.ucx.is_some() {
            any |= self.poll_other_nodes(handle);
        }
        if any { Activity::Moved } else { Activity::Idle }
    }

    #[inline(never)]
    fn poll_other_nodes(&mut self, mut handle: impl FnMut(Process, Header, Payload, &mut Backlog<T>) -> Flow) -> bool {
        let Wire { ucx: Some(port), backlog, .. } = self else { return false };
        let any = port.poll(|from, header, payload| handle(from, header, payload, backlog));
        any | port.collect(|token| backlog.recent.push_back(Chore::HandBack(token)))
    }

    /// Comes before a sleep on one of the process's bells: has other nodes ring them, as neighbours always do.
    pub fn watch(&mut self) -> Activity {
        self.ucx.as_mut().map_or(Activity::Idle, |port| port.watch())
    }

    /// The traffic with other nodes. `None` while a neighbour's frame is half written, for others may wait behind it.
    pub fn traffic(&self) -> Option<ucx::Traffic> {
        self.shm.is_drained().then(|| self.ucx.as_ref().map(|port| port.traffic()).unwrap_or_default())
    }

    /// Sends what now fits of the backlog, and gives `sent` the token of each frame or stream that has left.
    pub fn flush(&mut self, mut sent: impl FnMut(T)) -> Activity {
        let mut activity = Activity::Idle;
        while let Some(chore) = self.backlog.recent.pop_front() {
            let first = |to| !self.backlog.has_frames_for(to);
            match (chore, &mut self.ucx) {
                (Chore::Send(to, frame), Some(port)) if port.reaches(to) => {
                    if !(first(to) && port.has_room(to)) {
                        self.backlog.queue(to).frames.push_back(frame);
                        continue;
                    }
                    frame.hand_to(port, to);
                }
                (Chore::Send(to, frame), _) => {
                    if !(first(to) && self.shm.send(to, &frame.header, Body::whole(&frame.buffer))) {
                        self.backlog.queue(to).frames.push_back(frame);
                        continue;
                    }
                    sent(frame.token);
                }
                (Chore::Fetch(parcel, buffer, token), Some(port)) => port.fetch(parcel, buffer, token),
                (Chore::Refuse(parcel), Some(port)) => port.refuse(parcel),
                (Chore::HandBack(token), _) => sent(token),
                (Chore::Fetch(..) | Chore::Refuse(_), None) => unreachable!("parcels come only from other nodes"),
            }
            activity = Activity::Moved;
        }
        if !self.backlog.queues.is_empty() {
            self.backlog.queues.retain(|&to, queue| {
                activity |= match &mut self.ucx {
                    Some(port) if port.reaches(to) => queue.hand_to(port, to),
                    _ => queue.flush(&mut self.shm, to, &mut sent),
                };
                !(queue.frames.is_empty() && queue.streams.is_empty())
            });
        }
        if self.ucx.as_mut().is_some_and(|port| port.collect(sent)) {
            activity = Activity::Moved;
        }
        activity
    }
}

impl<T> Queue<T> {
    /// How many frames of streams one flush sends to one process, so that polling and other peers get their turn.
    const STREAM_TURN: usize = 4;

    fn flush(&mut self, port: &mut Port, to: Process, sent: &mut impl FnMut(T)) -> Activity {
        let mut activity = Activity::Stalled;
        while let Some(frame) =
            self.frames.pop_front_if(|frame| port.send(to, &frame.header, Body::whole(&frame.buffer)))
        {
            activity = Activity::Moved;
            sent(frame.token);
        }
        for _ in 0..Self::STREAM_TURN {
            let Some(Waiting { header, buffer, range, .. }) = self.streams.front_mut() else { break };
            let (offset, len) = (range.start, range.len().min(port.max_payload()));
            header.words[2] = offset as u64;
            if !self.frames.is_empty() || !port.send(to, header, Body::Part { buffer, offset, len }) {
                break;
            }
            activity = Activity::Moved;
            range.start += len;
            if let Some(stream) = self.streams.pop_front_if(|stream| stream.range.is_empty()) {
                sent(stream.token);
            }
        }
        activity
    }

    /// As [`flush`](Self::flush), for another node. The port hands the tokens back. A stream to there is one
    /// frame, since anything longer is a parcel.
    fn hand_to(&mut self, port: &mut ucx::Port<T>, to: Process) -> Activity {
        let mut activity = Activity::Stalled;
        while let Some(frame) = self.frames.pop_front_if(|_| port.has_room(to)) {
            activity = Activity::Moved;
            frame.hand_to(port, to);
        }
        for _ in 0..Self::STREAM_TURN {
            let Some(mut stream) = self.streams.pop_front_if(|_| port.has_room(to)) else { break };
            activity = Activity::Moved;
            stream.header.words[2] = stream.range.start as u64;
            stream.hand_to(port, to);
        }
        activity
    }
}
