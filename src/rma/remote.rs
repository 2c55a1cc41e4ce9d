//! The origin's calls for memory that it cannot address: cutting accesses into frames, and waiting for answers.
//!
//! A frame that finds no room is waited for, which the target's helper thread keeps short. So the origin queues no
//! data, and a buffer that is only read is the program's again when the call returns.

use super::LockKind;
use super::atomic::WIDEST_INTEGER;
use super::frames::{Action, Frame, Space};
use super::origin::{Attempt, Completion, Expected, Origin, wake_progress_thread};
use super::service::Service;
use crate::datatype::{Buffer, Layout};
use crate::job::Peer;
use crate::request::Promise;
use crate::sys::threads::threaded;
use crate::transport::Router;
use crate::transport::{Body, INLINE};
use crate::worker::{Server, WorkerSet, pool};

/// A few microseconds of polls, which cover a round trip to a target that is waiting in the library.
const SPINS: u32 = 128;

#[inline(always)]
pub fn with_service<T>(work: impl FnOnce(&mut Service, &mut Router) -> T) -> T {
    pool().default_worker().with(work)
}

/// Tries `attempt` for a moment, with nothing else to do than to poll the default worker.
#[inline]
fn briefly<T>(attempt: &mut impl FnMut(&mut Origin, &mut Router) -> Option<T>) -> Option<T> {
    let spins = if pool().node().cores.oversubscribed() { 0 } else { SPINS };
    with_service(|service, router| attempt(&mut service.origin, router)).or_else(|| {
        (0..spins).find_map(|_| {
            // A poll is pause enough, unless other threads want the lock.
            if threaded() {
                std::hint::spin_loop();
            }
            with_service(|service, router| {
                service.poll(router, Server::Program);
                attempt(&mut service.origin, router)
            })
        })
    })
}

/// Tries `attempt` until it gives something.
#[inline]
fn until<T>(mut attempt: impl FnMut(&mut Origin, &mut Router) -> Option<T>) -> T {
    let mut outcome = briefly(&mut attempt);
    if outcome.is_none() {
        wait(&mut || {
            outcome = outcome.take().or_else(|| with_service(|service, router| attempt(&mut service.origin, router)));
            outcome.is_some()
        });
    }
    outcome.expect("a wait ends only when its goal is reached")
}

#[inline(never)]
fn wait(mut goal: &mut dyn FnMut() -> bool) {
    pool().wait(WorkerSet::default(), &mut goal);
}

#[inline]
pub fn send(to: Peer, frame: Frame, body: Body, expected: Option<Expected>) {
    attempt(to, frame, body, Attempt { expected, ..Attempt::default() });
}

#[inline]
fn attempt(to: Peer, frame: Frame, body: Body, mut attempt: Attempt) {
    let tracked = attempt.expected.as_ref().is_some_and(|expected| expected.promise.is_some());
    until(|origin, router| origin.send(router, to, frame, body, &mut attempt));
    if tracked && threaded() {
        // Whoever waits for the request may leave the polling, and so the summons, to a thread that is asleep.
        pool().node().doorbells.own().notify();
    }
}

#[inline]
pub fn complete(to: Peer, completion: Completion) {
    if completion == Completion::Remote
        && briefly(&mut |origin, router| origin.settle_silently(router, to)) == Some(true)
    {
        return;
    }
    let (mut number, mut attempt) = (None, Attempt::default());
    until(|origin, router| {
        number = number.or_else(|| origin.request(router, to, completion, &mut attempt));
        origin.is_done(to, number?).then_some(())
    });
}

/// Completes the accesses to all the processes that are `wanted`, side by side.
pub fn complete_all(wanted: impl Fn(Peer) -> bool, completion: Completion) {
    let targets =
        with_service(|service, _| Vec::from_iter(service.origin.unsettled().iter().copied().filter(|&to| wanted(to))));
    let ask = |to| {
        let mut attempt = Attempt::default();
        (to, until(|origin, router| origin.request(router, to, completion, &mut attempt)))
    };
    for (to, number) in Vec::from_iter(targets.into_iter().map(ask)) {
        until(|origin, _| origin.is_done(to, number).then_some(()));
    }
}

/// Whether the program of the neighbour `process` is in the library just now, with nothing else to do.
pub fn is_at_hand(process: Peer) -> bool {
    with_service(|service, router| {
        service.poll(router, Server::Program);
        service.origin.ping(router, process)
    }) && briefly(&mut |origin, _| origin.is_at_hand(process).then_some(())).is_some()
}

/// One rank's part of a window, as frames reach it.
#[derive(Clone, Copy)]
pub struct Remote {
    pub peer: Peer,
    pub window: u64,
    /// Whether only the target knows if an access lies within the window.
    pub dynamic: bool,
}

/// The origin's side of an access. Each buffer has at least `len` bytes, unless the action does not use it.
pub struct Transfer<'a> {
    pub action: Action,
    pub len: usize,
    pub operand: &'a Buffer,
    pub result: &'a Buffer,
}

impl Transfer<'_> {
    /// The one buffer of a put or a get.
    pub fn local(&self) -> &Buffer {
        if self.action.is_answered() { self.result } else { self.operand }
    }
}

impl Remote {
    /// Accesses the bytes of `layout` around `offset`, or the start of them. `promise` completes with the result.
    #[inline]
    pub fn access(self, offset: isize, layout: &Layout, transfer: &Transfer, mut promise: Option<Promise>) {
        let Transfer { action, len, operand, result } = *transfer;
        let most = if len <= INLINE { len } else { with_service(|_, router| router.max_payload(self.peer)) };
        let step = if len <= most { len } else { most - most % action.unit() };
        // An access of several frames is checked as a whole, so that none of it is made if the rest cannot be.
        let plain = layout.is_run() && (!self.dynamic || layout.size() == step);
        let serial = (!plain).then(|| self.select(offset, layout));
        let mut start = 0;
        while start < len {
            let count = step.min(len - start);
            let last = start + count == len;
            let (space, offset) = match serial {
                Some(serial) => (Space::Selection { serial, last }, start as isize),
                None => {
                    (Space::Window(self.window), offset.wrapping_add(layout.span().start).wrapping_add_unsigned(start))
                }
            };
            let body = match action.has_operand() {
                true => Body::Part { buffer: operand, offset: start, len: count },
                false => Body::EMPTY,
            };
            let expected = action.is_answered().then(|| Expected {
                into: result.slice(start, count),
                promise: promise.take_if(|_| last),
                covered: promise.is_some(),
            });
            let frame = Frame::Access { action, space, offset, len: count };
            attempt(self.peer, frame, body, Attempt { expected, needs_answer: self.dynamic, blocked: false });
            start += count;
        }
    }

    /// Sends a layout, and returns the name by which accesses refer to its bytes.
    #[inline(never)]
    fn select(self, offset: isize, layout: &Layout) -> u64 {
        let (serial, most) =
            with_service(|service, router| (service.origin.new_serial(), router.max_payload(self.peer)));
        let mut encoding = Vec::new();
        layout.encode(&mut encoding);
        let (first, last) = encoding.split_at(encoding.len().saturating_sub(most));
        for piece in first.chunks(most) {
            send(self.peer, Frame::Describe { serial }, Body::Bytes(piece), None);
        }
        send(self.peer, Frame::Select { serial, window: self.window, offset }, Body::Bytes(last), None);
        serial
    }

    pub fn compare_and_swap(self, offset: isize, [new, expected]: [&Buffer; 2], result: &Buffer) {
        let (len, mut integers) = (result.len(), [0; 2 * WIDEST_INTEGER]);
        new.read(0, &mut integers[..len]);
        expected.read(0, &mut integers[len..2 * len]);
        let frame = Frame::Access { action: Action::CompareAndSwap, space: Space::Window(self.window), offset, len };
        let answer = Expected::bytes(result.clone());
        send(self.peer, frame, Body::Bytes(&integers[..2 * len]), Some(answer));
    }

    /// For a target on another node.
    pub fn lock(self, kind: LockKind) {
        send(self.peer, Frame::Lock { window: self.window, kind }, Body::EMPTY, None);
        until(|origin, _| origin.take_grant(self.window, self.peer).then_some(()));
    }

    /// For a target on another node. The lock is free, and all accesses are done, once [`complete`] has returned.
    pub fn unlock(self) {
        // The target reads its memory as an answer leaves, which must be while we hold the lock.
        complete(self.peer, Completion::Local);
        send(self.peer, Frame::Unlock { window: self.window }, Body::EMPTY, Some(Expected::default()));
    }

    /// Has a neighbour hand its lock, which we have released, to those on other nodes who wait for it.
    pub fn vacate(self) {
        send(self.peer, Frame::Vacated { window: self.window }, Body::EMPTY, None);
        wake_progress_thread(pool().node(), pool().peers(), self.peer);
    }
}
