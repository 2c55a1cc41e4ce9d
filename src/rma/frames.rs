//! The frames of one-sided communication. Each is a header of three words, so a small access is one cache line.
//!
//! Frames from one process to another keep their order. A target answers in that order too, so an answer need not
//! say what it answers. Only the outcome of a request for a lock comes out of turn.

use super::atomic::Update;
use super::claims::Outcome;
use super::lock::LockKind;
use crate::datatype::Predefined;
use crate::op::Builtin;
use crate::transport::Header;
use crate::worker::Server;

/// No frame is too small for a key of this size. A target with a longer one gives none, and is reached by frames.
pub const MAX_KEY: usize = 4096;
/// A target copies an answer of up to so many bytes before it releases a lock. So an `Unlock` need not wait for one.
pub const SHORT_ANSWER: usize = 16 << 10;

/// What is done to the target's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Put,
    Get,
    Accumulate(Update),
    GetAccumulate(Update),
    /// The payload is the new value, then the expected one.
    CompareAndSwap,
}

impl Action {
    #[inline(always)]
    pub fn is_answered(self) -> bool {
        !matches!(self, Action::Put | Action::Accumulate(_))
    }

    /// Whether the payload is as many bytes of the origin's as the access has.
    #[inline(always)]
    pub fn has_operand(self) -> bool {
        match self {
            Action::Put | Action::Accumulate(_) => true,
            Action::GetAccumulate(update) => update.op() != Builtin::NoOp,
            Action::Get | Action::CompareAndSwap => false,
        }
    }

    /// An access may be cut at any multiple of this many bytes.
    #[inline(always)]
    pub fn unit(self) -> usize {
        match self {
            Action::Accumulate(update) | Action::GetAccumulate(update) => update.unit(),
            _ => 1,
        }
    }
}

/// What the offset of an access is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Window(u64),
    /// The packed bytes that an earlier `Select` chose. The `last` access ends the selection.
    Selection {
        serial: u64,
        last: bool,
    },
}

/// Why a target did not make an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    OutOfRange,
    /// The gate is busy, and a process that may have left it so has failed.
    Failure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockRequest {
    InTurn(LockKind),
    /// For a shared lock, ahead of the writers that wait.
    Overtaking,
}

// The values that frames carry, each at the index that stands for it.
const REFUSALS: [Refusal; 2] = [Refusal::OutOfRange, Refusal::Failure];
const OUTCOMES: [Outcome; 3] = [Outcome::Granted, Outcome::Overtook, Outcome::Denied];
const REQUESTS: [LockRequest; 3] =
    [LockRequest::InTurn(LockKind::Shared), LockRequest::InTurn(LockKind::Exclusive), LockRequest::Overtaking];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// Of no more bytes than a frame can carry.
    Access {
        action: Action,
        space: Space,
        offset: isize,
        len: usize,
    },
    /// The payload is a piece of an encoded layout.
    Describe {
        serial: u64,
    },
    /// The payload is the last piece. The layout lies around `offset`.
    Select {
        serial: u64,
        window: u64,
        offset: isize,
    },
    /// Asks for an answer, which shows that all before it is done.
    Flush,
    /// Asks for a `Pong`, which tells which of the target's threads is polling. Nobody has to wait for it.
    Ping,
    /// Is answered with the key for RDMA to the window's memory, or with nothing.
    Key {
        window: u64,
    },
    /// Is answered with the size and the displacement unit of the window's memory, a word each.
    Shape {
        window: u64,
    },
    /// From a process that cannot reach the lock itself.
    Lock {
        window: u64,
        request: LockRequest,
    },
    /// Releases the lock. Is answered like a `Flush`.
    Unlock {
        window: u64,
    },
    /// From a local peer that has released the target's lock while processes of other nodes wait for it.
    Released {
        window: u64,
    },
    /// The payload is the bytes asked for, if any.
    Answer,
    /// An access at `offset` was not made. If it was to be `answered`, this frame replaces the answer.
    Refused {
        window: u64,
        offset: isize,
        answered: bool,
        cause: Refusal,
    },
    /// The reply to a `Lock`.
    Settled {
        window: u64,
        outcome: Outcome,
    },
    Pong {
        server: Server,
    },
}

mod kind {
    pub const PUT: u8 = 0;
    pub const GET: u8 = 1;
    pub const ACCUMULATE: u8 = 2;
    pub const GET_ACCUMULATE: u8 = 3;
    pub const COMPARE_AND_SWAP: u8 = 4;
    pub const DESCRIBE: u8 = 5;
    pub const SELECT: u8 = 6;
    pub const FLUSH: u8 = 7;
    pub const PING: u8 = 8;
    pub const LOCK: u8 = 9;
    pub const UNLOCK: u8 = 10;
    pub const RELEASED: u8 = 11;
    pub const ANSWER: u8 = 12;
    pub const REFUSED: u8 = 13;
    pub const SETTLED: u8 = 14;
    pub const PONG: u8 = 15;
    pub const KEY: u8 = 16;
    pub const SHAPE: u8 = 17;
}

// The last word of an access, from its lowest bit: 8 bits of operator, 8 of element, these two flags, and the length.
const SELECTED: u64 = 1 << 16;
const LAST: u64 = 1 << 17;
const LEN_SHIFT: u32 = 18;

impl Frame {
    #[inline(always)]
    pub fn encode(self) -> Header {
        let (kind, words) = match self {
            Frame::Access { action, space, offset, len } => {
                let code = |update: Update| update.op() as u64 | (update.element() as u64) << 8;
                let (kind, update) = match action {
                    Action::Put => (kind::PUT, 0),
                    Action::Get => (kind::GET, 0),
                    Action::Accumulate(update) => (kind::ACCUMULATE, code(update)),
                    Action::GetAccumulate(update) => (kind::GET_ACCUMULATE, code(update)),
                    Action::CompareAndSwap => (kind::COMPARE_AND_SWAP, 0),
                };
                let (name, flags) = match space {
                    Space::Window(window) => (window, 0),
                    Space::Selection { serial, last } => (serial, SELECTED | if last { LAST } else { 0 }),
                };
                (kind, [name, offset as u64, update | flags | (len as u64) << LEN_SHIFT])
            }
            Frame::Describe { serial } => (kind::DESCRIBE, [0, 0, serial]),
            Frame::Select { serial, window, offset } => (kind::SELECT, [window, offset as u64, serial]),
            Frame::Flush => (kind::FLUSH, [0; 3]),
            Frame::Ping => (kind::PING, [0; 3]),
            Frame::Lock { window, request } => {
                let request = REQUESTS.iter().take_while(|&&other| other != request).count();
                (kind::LOCK, [window, 0, request as u64])
            }
            Frame::Key { window } => (kind::KEY, [window, 0, 0]),
            Frame::Shape { window } => (kind::SHAPE, [window, 0, 0]),
            Frame::Unlock { window } => (kind::UNLOCK, [window, 0, 0]),
            Frame::Released { window } => (kind::RELEASED, [window, 0, 0]),
            Frame::Answer => (kind::ANSWER, [0; 3]),
            Frame::Refused { window, offset, answered, cause } => {
                (kind::REFUSED, [window, offset as u64, u64::from(answered) | (cause as u64) << 1])
            }
            Frame::Settled { window, outcome } => (kind::SETTLED, [window, 0, outcome as u64]),
            Frame::Pong { server } => (kind::PONG, [0, 0, (server == Server::ProgressThread).into()]),
        };
        Header { kind, words }
    }

    /// `None` for a header that no frame has.
    #[inline(always)]
    pub fn decode(Header { kind, words: [name, offset, detail] }: Header) -> Option<Frame> {
        let (window, offset) = (name, offset as isize);
        let server = if detail == 0 { Server::Program } else { Server::ProgressThread };
        let update = || {
            let [op, element, ..] = detail.to_le_bytes().map(usize::from);
            Update::new(*Builtin::ALL.get(op)?, *Predefined::ALL.get(element)?).ok()
        };
        let access = |action| {
            let selection = Space::Selection { serial: name, last: detail & LAST != 0 };
            let space = if detail & SELECTED == 0 { Space::Window(window) } else { selection };
            Frame::Access { action, space, offset, len: (detail >> LEN_SHIFT) as usize }
        };
        Some(match kind {
            kind::PUT => access(Action::Put),
            kind::GET => access(Action::Get),
            kind::ACCUMULATE => access(Action::Accumulate(update()?)),
            kind::GET_ACCUMULATE => access(Action::GetAccumulate(update()?)),
            kind::COMPARE_AND_SWAP => access(Action::CompareAndSwap),
            kind::DESCRIBE => Frame::Describe { serial: detail },
            kind::SELECT => Frame::Select { serial: detail, window, offset },
            kind::FLUSH => Frame::Flush,
            kind::PING => Frame::Ping,
            kind::LOCK => Frame::Lock { window, request: *REQUESTS.get(detail as usize)? },
            kind::KEY => Frame::Key { window },
            kind::SHAPE => Frame::Shape { window },
            kind::UNLOCK => Frame::Unlock { window },
            kind::RELEASED => Frame::Released { window },
            kind::ANSWER => Frame::Answer,
            kind::REFUSED => {
                let cause = *REFUSALS.get(detail as usize >> 1)?;
                Frame::Refused { window, offset, answered: detail & 1 != 0, cause }
            }
            kind::SETTLED => Frame::Settled { window, outcome: *OUTCOMES.get(detail as usize)? },
            kind::PONG => Frame::Pong { server },
            _ => return None,
        })
    }
}
