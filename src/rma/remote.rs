//! The origin's calls for memory that it cannot address: cutting accesses into frames, and waiting for answers.
//!
//! A call waits until there is room for its frame, and the target's progress thread keeps that wait short. So the
//! origin queues no data, and the program may reuse a buffer that frames only read as soon as the call returns.

use super::atomic::WIDEST_INTEGER;
use super::frames::{Action, Frame, MAX_KEY, Space};
use super::lock::LockKind;
use super::origin::{Attempt, Expected, FlushKind, Origin, wake_progress_thread};
use super::service::Service;
use crate::datatype::{Buffer, Layout};
use crate::job::Peer;
use crate::request::{Promise, Request};
use crate::sys::threads::threaded;
use crate::transport::Router;
use crate::transport::{Access, Body, INLINE, RemoteMemory, Token};
use crate::worker::{Server, WorkerSet, pool};

/// A few microseconds of polls, which cover a round trip to a target that is waiting in the library.
const SPINS: u32 = 128;

#[inline(always)]
pub fn with_service<T>(work: impl FnOnce(&mut Service, &mut Router) -> T) -> T {
    pool().default_worker().with(work)
}

/// Tries `attempt` for a moment, with nothing else to do than to poll the default worker.
#[inline]
fn spin<T>(attempt: &mut impl FnMut(&mut Origin, &mut Router) -> Option<T>) -> Option<T> {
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
fn wait_until<T>(mut attempt: impl FnMut(&mut Origin, &mut Router) -> Option<T>) -> T {
    let mut outcome = spin(&mut attempt);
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
    wait_until(|origin, router| origin.send(router, to, frame, body, &mut attempt));
    if tracked && threaded() {
        // The thread that waits for the request may leave the polling, and so the wake-up timer, to one that is asleep.
        pool().node().doorbells.own().notify();
    }
}

#[inline]
pub fn complete(to: Peer, kind: FlushKind) {
    if kind == FlushKind::Remote
        && spin(&mut |origin, router| origin.complete_by_acknowledgement(router, to)) == Some(true)
    {
        return;
    }
    let (mut number, mut attempt) = (None, Attempt::default());
    wait_until(|origin, router| {
        number = number.or_else(|| origin.request(router, to, kind, &mut attempt));
        origin.is_done(to, number?).then_some(())
    });
}

/// Completes the accesses to all the processes that are `wanted`, side by side.
pub fn complete_all(wanted: impl Fn(Peer) -> bool, kind: FlushKind) {
    let targets =
        with_service(|service, _| Vec::from_iter(service.origin.incomplete().iter().copied().filter(|&to| wanted(to))));
    let ask = |to| {
        let mut attempt = Attempt::default();
        (to, wait_until(|origin, router| origin.request(router, to, kind, &mut attempt)))
    };
    for (to, number) in Vec::from_iter(targets.into_iter().map(ask)) {
        wait_until(|origin, _| origin.is_done(to, number).then_some(()));
    }
}

/// Whether the program of a local `peer` is polling in the library just now.
pub fn is_polling(peer: Peer) -> bool {
    with_service(|service, router| {
        service.poll(router, Server::Program);
        service.origin.ping(router, peer)
    }) && spin(&mut |origin, _| origin.is_polling(peer).then_some(())).is_some()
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
        wait_until(|origin, _| origin.take_grant(self.window, self.peer).then_some(()));
    }

    /// For a target on another node. The lock is free, and all accesses are done, once [`complete`] has returned.
    pub fn unlock(self) {
        // The target reads its memory as an answer leaves, which must be while we hold the lock.
        complete(self.peer, FlushKind::Local);
        send(self.peer, Frame::Unlock { window: self.window }, Body::EMPTY, Some(Expected::default()));
    }

    /// Tells a local target that we have released its lock, so that it grants it to waiters on other nodes.
    pub fn notify_release(self) {
        send(self.peer, Frame::Released { window: self.window }, Body::EMPTY, None);
        wake_progress_thread(pool().node(), pool().peers(), self.peer);
    }
}

impl Remote {
    /// The target's memory as the network knows it, unless it cannot be registered.
    pub fn rdma_memory(self) -> Option<RemoteMemory> {
        let known = with_service(|service, _| service.rdma.targets.get(&self.window)?.get(&self.peer).copied());
        known.unwrap_or_else(|| {
            let key = Buffer::from_vec(vec![0; MAX_KEY]);
            let expected = Expected::bytes(key.clone());
            send(self.peer, Frame::Key { window: self.window }, Body::EMPTY, Some(expected));
            complete(self.peer, FlushKind::Local);
            let key = Some(key.to_vec()).filter(|key| key.iter().any(|&byte| byte != 0));
            with_service(|service, router| {
                let open = || router.network()?.attach(pool().peers().process(self.peer), &key?).ok();
                *service.rdma.targets.entry(self.window).or_default().entry(self.peer).or_insert_with(open)
            })
        })
    }

    /// Starts a put or a get of the contiguous bytes at `offset`. `promise` completes when the origin's are free.
    pub fn start_rdma(self, target: RemoteMemory, offset: usize, transfer: &Transfer, promise: Option<Promise>) {
        let access = if transfer.action == Action::Put { Access::Put } else { Access::Get };
        let local = transfer.local().slice(0, transfer.len);
        with_service(|service, router| {
            let rdma = &mut service.rdma;
            rdma.accesses += 1;
            rdma.incomplete.insert(self.peer, rdma.accesses);
            let token = promise.map(|promise| Token(rdma.promises.insert(promise) as u32));
            router.network().expect("a target comes from a port").access(access, target, offset, &local, token);
        });
    }
}

/// Completes, at both ends, the accesses to the processes that are `wanted`.
pub fn flush_rdma(wanted: impl Fn(Peer) -> bool) {
    let flushes = with_service(|service, router| {
        let flush = |(&process, &last): (&Peer, &u64)| {
            let port = router.network().filter(|_| wanted(process))?;
            let (request, promise) = Request::promise();
            port.flush(pool().peers().process(process), Token(service.rdma.promises.insert(promise) as u32));
            Some((process, last, request))
        };
        Vec::from_iter(service.rdma.incomplete.iter().filter_map(flush))
    });
    for (process, last, request) in flushes {
        request.settle();
        with_service(|service, _| {
            if service.rdma.incomplete.get(&process) == Some(&last) {
                service.rdma.incomplete.remove(&process);
            }
        });
    }
}
