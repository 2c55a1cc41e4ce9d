//! The origin's calls for memory that it cannot address: cutting accesses into frames, and waiting for answers.
//!
//! A call waits until there is room for its frame, and the target's progress thread keeps that wait short. So the
//! origin queues no data, and the program may reuse a buffer that frames only read as soon as the call returns.
//!
//! Each try checks the peer's health. So a wait ends if the peer fails, and no frame then refers to the call's buffers.

use super::atomic::WIDEST_INTEGER;
use super::claims::Outcome;
use super::frames::{Action, Frame, LockRequest, MAX_KEY, SHORT_ANSWER, Space};
use super::origin::{Attempt, Expected, FlushKind, Origin, WindowPromise, wake_progress_thread};
use super::rdma::PendingFlush;
use super::region::lock_denied;
use super::service::Service;
use super::shapes::Shape;
use crate::base::error::Result;
use crate::datatype::{Buffer, Layout};
use crate::job::Peer;
use crate::request::Request;
use crate::sys::threads::threaded;
use crate::transport::{Access, Body, INLINE, RemoteMemory, Router};
use crate::worker::{Server, WorkerSet, pool};

/// A few microseconds of polls, which cover a round trip to a target that is waiting in the library.
const SPINS: u32 = 128;

#[inline(always)]
pub fn with_service<T>(work: impl FnOnce(&mut Service, &mut Router) -> T) -> T {
    pool().default_worker().with(work)
}

/// One try, which gives the error of `peer` instead if that has failed.
#[inline(always)]
fn try_once<T>(
    service: &mut Service,
    router: &mut Router,
    peer: Peer,
    attempt: &mut impl FnMut(&mut Origin, &mut Router) -> Option<T>,
) -> Option<Result<T>> {
    service.check(peer).map(|()| attempt(&mut service.origin, router)).transpose()
}

/// Tries `attempt` for a moment, polling only the default worker and releasing its lock between tries.
#[inline]
fn spin<T>(peer: Peer, attempt: &mut impl FnMut(&mut Origin, &mut Router) -> Option<T>) -> Option<Result<T>> {
    let spins = if pool().node().cores.oversubscribed() { 0 } else { SPINS };
    with_service(|service, router| try_once(service, router, peer, attempt)).or_else(|| {
        (0..spins).find_map(|_| {
            // A poll is pause enough, unless other threads want the lock.
            if threaded() {
                std::hint::spin_loop();
            }
            with_service(|service, router| {
                service.poll(router, Server::Program);
                try_once(service, router, peer, attempt)
            })
        })
    })
}

/// Tries `attempt` until it gives something, or `peer` has failed.
#[inline]
fn wait_until<T>(peer: Peer, mut attempt: impl FnMut(&mut Origin, &mut Router) -> Option<T>) -> Result<T> {
    let mut outcome = spin(peer, &mut attempt);
    if outcome.is_none() {
        wait(&mut || {
            outcome = outcome
                .take()
                .or_else(|| with_service(|service, router| try_once(service, router, peer, &mut attempt)));
            outcome.is_some()
        });
    }
    outcome.expect("a wait ends only when its goal is reached")
}

#[inline(never)]
fn wait(mut goal: &mut dyn FnMut() -> bool) {
    pool().wait(WorkerSet::default(), &mut goal);
}

/// Runs all the steps even if some fail, and returns the first error.
pub fn first_error(steps: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    steps.into_iter().reduce(Result::and).unwrap_or(Ok(()))
}

#[inline]
fn send(to: Peer, frame: Frame, body: Body, expected: Option<Expected>) -> Result<()> {
    send_when_room(to, frame, body, Attempt { expected, ..Attempt::default() })
}

#[inline]
fn send_when_room(to: Peer, frame: Frame, body: Body, mut attempt: Attempt) -> Result<()> {
    let tracked = attempt.expected.as_ref().is_some_and(|expected| expected.promise.is_some());
    let send = |origin: &mut Origin, router: &mut Router| {
        origin.send(router, to, frame, body, &mut attempt).map(|_| router.is_holding_back())
    };
    let sent = wait_until(to, send).map(|is_held_back| {
        if is_held_back {
            pool().note_started(0);
        }
    });
    if let Some(Expected { promise: Some(promise), .. }) = attempt.expected {
        // The frame never left. A request's record is freed only once it is complete.
        with_service(|service, _| service.complete(promise, sent.clone()));
    } else if tracked && threaded() {
        // The thread that waits for the request may leave the polling, and so the wake-up timer, to one that is asleep.
        pool().node().doorbells.own().notify();
    }
    sent
}

/// Completes the frames to one peer.
#[inline]
pub fn complete(to: Peer, kind: FlushKind) -> Result<()> {
    if kind == FlushKind::Remote
        && spin(to, &mut |origin, router| origin.complete_by_acknowledgement(router, to)).transpose()? == Some(true)
    {
        return Ok(());
    }
    let (mut number, mut attempt) = (None, Attempt::default());
    wait_until(to, |origin, router| {
        number = number.or_else(|| origin.request(router, to, kind, &mut attempt));
        origin.is_done(to, number?).then_some(())
    })
}

/// Completes the frames to all the peers that are `wanted`. It asks them all before it waits for any.
pub fn complete_all(wanted: impl Fn(Peer) -> bool, kind: FlushKind) -> Result<()> {
    let targets =
        with_service(|service, _| Vec::from_iter(service.origin.incomplete().iter().copied().filter(|&to| wanted(to))));
    let ask = |to| {
        let mut attempt = Attempt::default();
        (to, wait_until(to, |origin, router| origin.request(router, to, kind, &mut attempt)))
    };
    let asked = Vec::from_iter(targets.into_iter().map(ask));
    first_error(asked.into_iter().map(|(to, number)| {
        let number = number?;
        wait_until(to, |origin, _| origin.is_done(to, number).then_some(()))
    }))
}

/// Completes, at both ends, the RDMA to the peers that are `wanted`, on behalf of `window`.
///
/// Only the router can tell when the network has let go of the buffers. So even after a failure this waits for the
/// router to end the flush.
pub fn flush_rdma(window: u64, wanted: impl Fn(Peer) -> bool) -> Result<()> {
    let flushes = with_service(|service, router| service.rdma.flush(router, window, wanted));
    first_error(flushes.into_iter().map(|PendingFlush { peer, last, request }| {
        let outcome = request.wait();
        with_service(|service, _| service.rdma.note_flushed(peer, last));
        outcome.map(drop)
    }))
}

/// Whether the program of a local `peer` is polling in the library just now.
pub fn is_polling(peer: Peer) -> bool {
    with_service(|service, router| {
        service.poll(router, Server::Program);
        service.origin.ping(router, peer)
    }) && matches!(spin(peer, &mut |origin, _| origin.is_polling(peer).then_some(())), Some(Ok(())))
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
    /// Accesses the bytes of `layout` around `offset`, or the start of them. If the access is `tracked` and
    /// fetches, it returns a request that completes with the result.
    #[inline]
    pub fn access(self, offset: isize, layout: &Layout, transfer: &Transfer, tracked: bool) -> Result<Option<Request>> {
        let Transfer { action, len, operand, result } = *transfer;
        let most = if len <= INLINE { len } else { with_service(|_, router| router.max_payload(self.peer)) };
        let step = if len <= most { len } else { most - most % action.unit() };
        // An access of several frames is checked as a whole, so that none of it is made if the rest cannot be.
        let plain = layout.is_run() && (!self.dynamic || layout.size() == step);
        let serial = (!plain).then(|| self.select(offset, layout)).transpose()?;
        let (mut start, mut request) = (0, None);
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
            let expected = action.is_answered().then(|| {
                let promise;
                (request, promise) = (tracked && last).then(|| WindowPromise::new(self.window)).unzip();
                Expected { into: result.slice(start, count), promise, covered: tracked && !last }
            });
            let frame = Frame::Access { action, space, offset, len: count };
            send_when_room(self.peer, frame, body, Attempt { expected, needs_answer: self.dynamic, blocked: false })?;
            start += count;
        }
        Ok(request)
    }

    /// Sends a layout, and returns the name by which accesses refer to its bytes.
    #[inline(never)]
    fn select(self, offset: isize, layout: &Layout) -> Result<u64> {
        let (serial, most) =
            with_service(|service, router| (service.origin.new_serial(), router.max_payload(self.peer)));
        let mut encoding = Vec::new();
        layout.encode(&mut encoding);
        let (first, last) = encoding.split_at(encoding.len().saturating_sub(most));
        for piece in first.chunks(most) {
            send(self.peer, Frame::Describe { serial }, Body::Bytes(piece), None)?;
        }
        send(self.peer, Frame::Select { serial, window: self.window, offset }, Body::Bytes(last), None)?;
        Ok(serial)
    }

    pub fn compare_and_swap(self, offset: isize, [new, expected]: [&Buffer; 2], result: &Buffer) -> Result<()> {
        let (len, mut integers) = (result.len(), [0; 2 * WIDEST_INTEGER]);
        new.read(0, &mut integers[..len]);
        expected.read(0, &mut integers[len..2 * len]);
        let frame = Frame::Access { action: Action::CompareAndSwap, space: Space::Window(self.window), offset, len };
        let answer = Expected::bytes(result.clone());
        send(self.peer, frame, Body::Bytes(&integers[..2 * len]), Some(answer))
    }

    /// Returns once this process holds the lock of a target on another node, which has this `rank`. Only the first call
    /// of an epoch asks for it.
    pub fn lock(self, rank: usize, request: LockRequest) -> Result<()> {
        let Remote { window, peer, .. } = self;
        if with_service(|service, _| service.origin.claims.enter(window, peer, rank)) {
            send(peer, Frame::Lock { window, request }, Body::EMPTY, None)?;
        }
        match wait_until(peer, |origin, _| origin.claims.outcome(window, peer))? {
            Outcome::Denied => Err(lock_denied(pool().peers().process(peer))),
            Outcome::Granted | Outcome::Overtook => Ok(()),
        }
    }

    /// For a target on another node. The lock is free, and all accesses are done, once [`complete`] has returned.
    pub fn unlock(self) -> Result<()> {
        // The target reads its memory as a long answer leaves, which must be while we hold the lock.
        if with_service(|service, _| service.origin.outstanding(self.peer)) > SHORT_ANSWER {
            complete(self.peer, FlushKind::Local)?;
        }
        send(self.peer, Frame::Unlock { window: self.window }, Body::EMPTY, Some(Expected::default()))
    }

    /// Tells a local target that we have released its lock, so that it grants it to waiters on other nodes.
    pub fn notify_release(self) -> Result<()> {
        send(self.peer, Frame::Released { window: self.window }, Body::EMPTY, None)?;
        wake_progress_thread(pool().node(), pool().peers(), self.peer);
        Ok(())
    }

    /// Sends a question, and waits for its answer of up to `len` bytes. The rest of those are zeroes.
    fn ask(self, question: Frame, len: usize) -> Result<Vec<u8>> {
        let answer = Buffer::from_vec(vec![0; len]);
        send(self.peer, question, Body::EMPTY, Some(Expected::bytes(answer.clone())))?;
        complete(self.peer, FlushKind::Local).map(|()| answer.to_vec())
    }

    #[cold]
    pub fn shape(self) -> Result<Shape> {
        let answer = self.ask(Frame::Shape { window: self.window }, 2 * size_of::<u64>())?;
        let [size, unit] = [0, 1].map(|word| u64::from_ne_bytes(answer.as_chunks().0[word]) as usize);
        Ok(Shape { size, unit })
    }

    /// The target's memory as the network knows it, unless it cannot be registered.
    pub fn rdma_memory(self) -> Result<Option<RemoteMemory>> {
        if let Some(known) = with_service(|service, _| service.rdma.attached(self.window, self.peer)) {
            return Ok(known);
        }
        let key = Some(self.ask(Frame::Key { window: self.window }, MAX_KEY)?)
            .filter(|key| key.iter().any(|&byte| byte != 0));
        Ok(with_service(|service, router| service.rdma.attach(router, self.window, self.peer, key.as_deref())))
    }

    /// Starts a put or a get of the contiguous bytes at `offset`. If it is `tracked`, it returns a request that
    /// completes when the origin's bytes are free.
    pub fn start_rdma(
        self,
        memory: RemoteMemory,
        offset: usize,
        transfer: &Transfer,
        tracked: bool,
    ) -> Result<Option<Request>> {
        pool().peers().health(self.peer)?;
        let access = if transfer.action == Action::Put { Access::Put } else { Access::Get };
        let local = transfer.local().slice(0, transfer.len);
        let (request, promise) = tracked.then(|| WindowPromise::new(self.window)).unzip();
        with_service(|service, router| {
            service.rdma.start(router, access, (self.peer, memory, offset), &local, promise)
        });
        Ok(request)
    }
}
