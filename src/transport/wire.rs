//! All of one worker's transports behind one interface, and the frames that wait for room in them.
//!
//! Frames to one process leave in the order in which they were given. A stream, which is a buffer cut into as many
//! frames as it needs, yields to them, so a large transfer does not hold up small messages.

use std::collections::VecDeque;
use std::ops::{BitOrAssign, Range};

use rustc_hash::FxHashMap;

use super::shm::{Node, Port};
use super::{Body, Flow, Header, Payload};
use crate::datatype::Buffer;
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
    token: T,
}

struct Queue<T> {
    frames: VecDeque<Waiting<T>>,
    streams: VecDeque<Waiting<T>>,
}

/// What is to be sent later. This is all that a frame's handler can do about sending.
pub struct Backlog<T> {
    /// Frames in the order given, not yet sorted by process: most leave on the first try.
    recent: VecDeque<(Process, Waiting<T>)>,
    queues: FxHashMap<Process, Queue<T>>,
}

impl<T> Backlog<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.queues.is_empty()
    }

    pub fn push(&mut self, to: Process, header: Header, buffer: Buffer, token: T) {
        self.recent.push_back((to, Waiting { header, range: 0..buffer.len(), buffer, token }));
    }

    /// Sends `range` of `buffer` in frames that each have `header`, with the payload's offset as its last word.
    pub fn stream(&mut self, to: Process, header: Header, buffer: Buffer, range: Range<usize>, token: T) {
        self.queue(to).streams.push_back(Waiting { header, buffer, range, token });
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
}

impl<T> Wire<T> {
    pub fn new(node: &'static Node, worker: usize) -> Self {
        Wire {
            shm: Port::new(node, worker),
            backlog: Backlog { recent: VecDeque::new(), queues: FxHashMap::default() },
        }
    }

    /// The largest payload of one frame to `to`.
    #[inline]
    pub fn max_payload(&self, _to: Process) -> usize {
        self.shm.max_payload()
    }

    /// Sends a frame now, unless there is no room or others wait before it. On failure the express path is closed.
    #[inline]
    pub fn try_send(&mut self, to: Process, header: &Header, body: Body) -> bool {
        if !self.backlog.recent.is_empty() || self.backlog.has_frames_for(to) {
            self.shm.set_express(to, false);
            return false;
        }
        self.shm.send(to, header, body)
    }

    /// Hands the frames that have come to `handle`.
    #[inline(always)]
    pub fn poll(&mut self, mut handle: impl FnMut(Process, Header, Payload, &mut Backlog<T>) -> Flow) -> Activity {
        let any = self.shm.poll(|from, header, payload| handle(from, header, payload, &mut self.backlog));
        if any { Activity::Moved } else { Activity::Idle }
    }

    /// Sends what now fits of the backlog, and gives `sent` the token of each frame or stream that has left.
    pub fn flush(&mut self, mut sent: impl FnMut(T)) -> Activity {
        let mut activity = Activity::Idle;
        while let Some((to, frame)) = self.backlog.recent.pop_front() {
            if !self.backlog.has_frames_for(to) && self.shm.send(to, &frame.header, Body::whole(&frame.buffer)) {
                activity = Activity::Moved;
                sent(frame.token);
            } else {
                self.backlog.queue(to).frames.push_back(frame);
            }
        }
        if !self.backlog.queues.is_empty() {
            self.backlog.queues.retain(|&to, queue| {
                activity |= queue.flush(&mut self.shm, to, &mut sent);
                !(queue.frames.is_empty() && queue.streams.is_empty())
            });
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
}
