//! Sending and receiving. This is the tagged path.
//!
//! Its budget for a small message below `MPI_THREAD_MULTIPLE`: no lock, no allocation, no system call, no indirect
//! call, and for the blocking calls no request. Ranks and tags are checked by the caller.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::{Context, Mode};
use crate::completion::Status;
use crate::datatype::{Buffer, Span};
use crate::process::{Members, Process};
use crate::protocol::{Envelope, Pattern};
use crate::request::Request;
use crate::transport::INLINE;
use crate::worker::{Pool, await_frame, pool};

/// One rank's end of a context.
pub struct Channel {
    /// Atomic only for [`rebind`](Self::rebind).
    context: AtomicU64,
    rank: i32,
    peers: Members,
    pub(super) pool: &'static Pool,
}

impl Clone for Channel {
    fn clone(&self) -> Self {
        self.with_context(self.context())
    }
}

/// A source or a tag, where `None` is the wildcard.
#[inline(always)]
fn or_any(value: Option<i32>) -> i32 {
    value.unwrap_or(Status::ANY)
}

impl Channel {
    /// Receivers will see `rank` as the source. `peers` are those whom ranks in calls refer to.
    pub fn new(context: Context, rank: usize, peers: Members) -> Self {
        Channel { context: AtomicU64::new(context.to_bits()), rank: rank as i32, peers, pool: pool() }
    }

    pub fn with_context(&self, context: Context) -> Self {
        Channel { context: AtomicU64::new(context.to_bits()), peers: self.peers.clone(), ..*self }
    }

    /// The same ranks, with a matching space of their own for the library's messages. `plane` is from 1 to 7.
    pub fn internal(&self, plane: u8) -> Self {
        self.with_context(self.context().on_plane(plane))
    }

    /// Uses several workers, for a program that has promised not to use these wildcards. All ranks must do the same.
    pub fn spread(&self, by_tag: bool, by_source: bool) -> Self {
        self.with_context(self.context().spread(by_tag, by_source))
    }

    /// Takes over the context of `other`, before the first message.
    pub fn rebind(&self, other: &Channel) {
        self.context.store(other.context().to_bits(), Relaxed);
    }

    #[inline(always)]
    pub fn context(&self) -> Context {
        Context::from_bits(self.context.load(Relaxed))
    }

    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.rank as usize
    }

    #[inline(always)]
    pub fn peers(&self) -> &Members {
        &self.peers
    }

    /// The worker, the process and the envelope of a message.
    #[inline(always)]
    fn address(&self, dest: usize, tag: i32) -> (usize, Process, Envelope) {
        let context = self.context();
        let envelope = Envelope::new(context.to_bits(), self.rank, tag);
        (context.worker(self.rank, dest as i32, tag), self.peers.process(dest), envelope)
    }

    /// The worker and the pattern of a receive.
    #[inline(always)]
    pub(super) fn pattern(&self, source: Option<usize>, tag: Option<i32>) -> (usize, Pattern) {
        let (context, source, tag) = (self.context(), or_any(source.map(|rank| rank as i32)), or_any(tag));
        (context.worker(self.rank, source, tag), Pattern::new(context.to_bits(), source, tag))
    }

    /// Sends a small message in standard mode, if that can be done by writing one cache line.
    #[inline(always)]
    pub fn send_express(&self, buffer: Span, dest: usize, tag: i32) -> bool {
        let (worker, to, envelope) = self.address(dest, tag);
        let Some(mut endpoint) = self.pool.try_lock(worker) else { return false };
        endpoint.send_express(to, envelope, buffer)
    }

    /// Starts a send in standard mode, if the whole message can go to the transport now.
    #[inline(always)]
    pub fn send_at_once(&self, buffer: Span, dest: usize, tag: i32) -> Option<Request> {
        let (worker, to, envelope) = self.address(dest, tag);
        self.pool.try_lock(worker)?.send_at_once(to, dest as i32, envelope, buffer).map(Request::from)
    }

    #[inline]
    pub fn isend(&self, buffer: &Buffer, dest: usize, tag: i32, mode: Mode) -> Request {
        let (worker, to, envelope) = self.address(dest, tag);
        let mut endpoint = self.pool.lock(worker);
        if mode == Mode::Standard
            && let Some(span) = buffer.span()
            && endpoint.send_express(to, envelope, span)
        {
            return Request::done();
        }
        let watched = endpoint.send(to, dest as i32, envelope, buffer, mode);
        self.pool.unlock(endpoint);
        watched.map_or_else(Request::done, Request::from)
    }

    /// Takes a small message straight from the transport, if it has come and is the next from `source`. Returns its size.
    #[inline(always)]
    pub fn receive_at_once(&self, buffer: Span, source: usize, tag: i32) -> Option<usize> {
        let (context, source) = (self.context(), source as i32);
        let (from, envelope) = (self.peers.process(source as usize), Envelope::new(context.to_bits(), source, tag));
        let mut endpoint = self.pool.try_lock(context.worker(self.rank, source, tag))?;
        let wanted = |found, len| found == envelope && len <= INLINE;
        Some(endpoint.receive_express(from, wanted, buffer).ok()?.bytes)
    }

    /// Receives straight from the transport, if the message is the next from `source` and comes within a short spin.
    #[inline(always)]
    pub fn receive_soon(&self, buffer: Span, source: usize, tag: Option<i32>) -> Option<Status> {
        let ((worker, pattern), from) = (self.pattern(Some(source), tag), self.peers.process(source));
        loop {
            let taken = self.pool.lock(worker).receive_express(from, |found, _| pattern.matches(found), buffer);
            match taken {
                Ok(status) => return Some(status),
                Err(Some(lookout)) if await_frame(lookout, buffer.size(), self.pool.node()) => {}
                Err(_) => return None,
            }
        }
    }

    /// [`receive_soon`](Self::receive_soon), after the sweep that is due now and then, which may run user code.
    #[inline(always)]
    pub fn receive_express(&self, buffer: Span, source: usize, tag: Option<i32>) -> Option<Status> {
        if self.pool.lock(self.pattern(Some(source), tag).0).takes_sweep() {
            self.pool.sweep();
        }
        self.receive_soon(buffer, source, tag)
    }

    /// [`irecv`](Self::irecv), if that takes no more than joining the line of receives.
    #[inline(always)]
    pub fn irecv_express(&self, buffer: Span, source: usize, tag: i32) -> Option<Request> {
        let (worker, pattern) = self.pattern(Some(source), Some(tag));
        self.pool.try_lock(worker)?.post_express(pattern, buffer).map(Request::from)
    }

    #[inline(always)]
    pub fn irecv(&self, buffer: Buffer, source: Option<usize>, tag: Option<i32>) -> Request {
        let (worker, pattern) = self.pattern(source, tag);
        let mut endpoint = self.pool.lock(worker);
        let watched = endpoint.receive(pattern, buffer);
        self.pool.unlock(endpoint);
        watched.into()
    }

    /// A receive from the null process, which is complete at once.
    pub fn receive_from_nobody(&self) -> Request {
        let (worker, pattern) = self.pattern(None, None);
        self.pool.lock(worker).finished(pattern.context(), Status::FROM_NOBODY).into()
    }
}
