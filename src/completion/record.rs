//! One request's cache line, and the handles of its two sides.

use std::any::Any;
use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, AtomicU64};

use super::key::Key;
use super::state::{COMPLETE, Ordered, State};
use super::status::{Outcome, Status};
use super::waiter::Waiter;
use crate::base::error::Error;

/// What a pending request stands for. A peer or tag of [`Status::ANY`] is a wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    Send { dest: i32, tag: i32 },
    Receive { source: i32, tag: i32 },
    Other,
}

type Extension = Box<dyn Any + Send + Sync>;

const CANCELLED: u64 = 1 << 63;
const SEND: u64 = 1;
const RECEIVE: u64 = 2;
const KIND: u64 = 3;
const POSITION_SHIFT: u32 = 2;

#[inline(always)]
const fn pair(peer: i32, tag: i32) -> u64 {
    (peer as u32 as u64) << 32 | tag as u32 as u64
}

#[repr(C, align(64))]
pub struct Record {
    phase: AtomicU8,
    worker: Option<u8>,
    key: AtomicU32,
    waiter: AtomicPtr<Waiter>,
    context: AtomicU64,
    /// The peer and the tag: those asked for, then those of the status.
    envelope: AtomicU64,
    /// While pending, the kind of operation below its [position](Record::position). Then the count of bytes, and the flag `CANCELLED`.
    detail: AtomicU64,
    /// The completing side's until the request is complete, then the waiting side's.
    error: UnsafeCell<Option<Error>>,
    /// The waiting side's.
    extension: UnsafeCell<Option<Extension>>,
}

// SAFETY: each cell belongs to one side at a time, and passes between them through the state.
unsafe impl Sync for Record {}

impl Record {
    pub(super) fn new(index: usize, worker: Option<u8>) -> Self {
        Record {
            phase: AtomicU8::default(),
            waiter: AtomicPtr::default(),
            key: AtomicU32::new(Key::retired(index as u32)),
            worker,
            context: AtomicU64::new(0),
            envelope: AtomicU64::new(0),
            detail: AtomicU64::new(0),
            error: UnsafeCell::new(None),
            extension: UnsafeCell::new(None),
        }
    }

    #[inline(always)]
    fn state(&self) -> State<'_> {
        State { phase: &self.phase, waiter: &self.waiter }
    }

    #[inline(always)]
    fn ordered(&self) -> Ordered {
        if self.worker.is_some() { Ordered::ByLock } else { Ordered::ByFence }
    }

    #[inline(always)]
    pub(super) fn is_free(&self) -> bool {
        self.state().is_free()
    }

    /// Frees the record if it was abandoned and has completed since. Returns whether it is free.
    ///
    /// # Safety
    /// Only the record's pool calls this.
    pub(super) unsafe fn reclaim(&self) -> bool {
        if self.state().is_reclaimable() {
            // SAFETY: both sides are done, and the pool has one owner.
            unsafe { self.release() };
        }
        self.is_free()
    }

    /// Takes a record into use.
    ///
    /// # Safety
    /// The record is free, and only its pool calls this.
    #[inline(always)]
    pub(super) unsafe fn begin(&'static self, context: u64, awaited: Awaited) -> (Watched, Pending) {
        let (kind, envelope) = match awaited {
            Awaited::Send { dest, tag } => (SEND, pair(dest, tag)),
            Awaited::Receive { source, tag } => (RECEIVE, pair(source, tag)),
            Awaited::Other => (0, 0),
        };
        self.state().begin();
        self.key.store(Key::renewed(self.key.load(Relaxed)), Relaxed);
        self.context.store(context, Relaxed);
        self.envelope.store(envelope, Relaxed);
        self.detail.store(kind, Relaxed);
        (Watched(self), Pending(self))
    }

    #[inline(always)]
    pub fn key(&self) -> Key {
        Key(self.key.load(Relaxed))
    }

    /// The worker whose progress completes this request, if one does.
    #[inline(always)]
    pub fn worker(&self) -> Option<usize> {
        self.worker.map(usize::from)
    }

    /// The bits of the context in which the request communicates, or 0.
    #[inline(always)]
    pub fn context(&self) -> u64 {
        self.context.load(Relaxed)
    }

    pub fn set_context(&self, context: u64) {
        self.context.store(context, Relaxed);
    }

    /// Meaningful only while the request is pending.
    pub fn awaited(&self) -> Awaited {
        let envelope = self.envelope.load(Relaxed);
        let (peer, tag) = ((envelope >> 32) as i32, envelope as i32);
        match self.detail.load(Relaxed) & KIND {
            SEND => Awaited::Send { dest: peer, tag },
            RECEIVE => Awaited::Receive { source: peer, tag },
            _ => Awaited::Other,
        }
    }

    /// Where the completing side keeps a pending operation, if it has [said](Pending::set_position). So cancelling
    /// needs no search.
    pub fn position(&self) -> Option<u32> {
        (self.detail.load(Relaxed) >> POSITION_SHIFT).checked_sub(1).map(|position| position as u32)
    }

    #[inline(always)]
    pub fn is_complete(&self) -> bool {
        self.state().is_complete()
    }

    /// Has completion wake `waiter`, and returns whether the request is still pending. If it has a worker, the caller
    /// holds that worker's lock, or the wake-up may be lost.
    #[inline]
    pub fn watch(&self, waiter: &'static Waiter) -> bool {
        !self.is_complete() && self.state().watch(waiter, self.ordered())
    }

    /// Meaningful only once the request is complete.
    #[inline(always)]
    pub fn status(&self) -> Status {
        let (envelope, detail) = (self.envelope.load(Relaxed), self.detail.load(Relaxed));
        let (bytes, cancelled) = ((detail & !CANCELLED) as usize, detail & CANCELLED != 0);
        Status { source: (envelope >> 32) as i32, tag: envelope as i32, bytes, cancelled }
    }

    /// Makes the program's handle stale.
    #[inline(always)]
    pub fn retire(&self) {
        self.key.store(Key::retired(self.key.load(Relaxed)), Relaxed);
    }

    /// # Safety
    /// Nobody else holds the record.
    #[inline(always)]
    unsafe fn release(&self) {
        // SAFETY: the caller has the only access.
        let error = unsafe { &mut *self.error.get() };
        if error.is_some() {
            std::hint::cold_path();
            *error = None;
        }
        self.state().release();
    }
}

/// The record of every operation that is complete when it returns. It is never released, and its cells stay empty.
pub(super) static DONE: Record = Record {
    phase: AtomicU8::new(COMPLETE),
    waiter: AtomicPtr::new(std::ptr::null_mut()),
    key: AtomicU32::new(Key::DONE.0),
    worker: None,
    context: AtomicU64::new(0),
    envelope: AtomicU64::new(pair(Status::ANY, Status::ANY)),
    detail: AtomicU64::new(0),
    error: UnsafeCell::new(None),
    extension: UnsafeCell::new(None),
};

/// The waiting side's hold on a record. Dropping it lets go, whether or not the request is complete.
pub struct Watched(&'static Record);

impl Watched {
    #[inline(always)]
    pub fn done() -> Self {
        Watched(&DONE)
    }

    /// # Safety
    /// The record's `Watched` was forgotten, and this is the only one to be dropped in its place.
    #[inline(always)]
    pub unsafe fn resume(record: &'static Record) -> Self {
        Watched(record)
    }

    #[inline(always)]
    pub fn is_done(&self) -> bool {
        std::ptr::eq(self.0, &DONE)
    }

    #[inline(always)]
    pub fn record(&self) -> &'static Record {
        self.0
    }

    /// What the waiting side keeps with the request.
    #[inline(always)]
    pub fn extension(&self) -> Option<&(dyn Any + Send + Sync)> {
        // SAFETY: the cell is the waiting side's, and changes only through `&mut self`.
        unsafe { (*self.0.extension.get()).as_deref() }
    }

    pub fn replace_extension(&mut self, extension: Option<Extension>) -> Option<Extension> {
        assert!(!self.is_done());
        // SAFETY: the cell is the waiting side's, and this record is not the shared one.
        unsafe { self.0.extension.get().replace(extension) }
    }

    #[inline(always)]
    fn error(&self) -> Option<&Error> {
        // SAFETY: the cell is the waiting side's once the request is complete.
        self.is_complete().then(|| unsafe { (*self.0.error.get()).as_ref() })?
    }

    /// The usual end, in a few instructions: lets go of a request that is complete and has neither an error nor an
    /// extension. Any other comes back.
    #[inline(always)]
    pub fn finish_simply(self) -> Result<Status, Self> {
        // SAFETY: the cell is the waiting side's once the request is complete.
        if !self.is_complete() || self.extension().is_some() || unsafe { (*self.0.error.get()).is_some() } {
            return Err(self);
        }
        let this = ManuallyDrop::new(self);
        let status = this.status();
        if !this.is_done() {
            this.retire();
            this.state().release();
        }
        Ok(status)
    }

    /// Meaningful only once the request is complete.
    #[inline(always)]
    pub fn outcome(&self) -> Outcome {
        Outcome { status: self.status(), error: self.error().cloned() }
    }
}

impl Deref for Watched {
    type Target = Record;

    #[inline(always)]
    fn deref(&self) -> &Record {
        self.0
    }
}

impl Drop for Watched {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_done() {
            return;
        }
        if self.extension().is_some() {
            std::hint::cold_path();
            self.replace_extension(None);
        }
        self.retire();
        if self.is_complete() {
            // SAFETY: both sides are done.
            unsafe { self.release() };
        } else {
            self.state().abandon();
        }
    }
}

/// The right and the duty to complete a request. If that has a worker, this stays under the worker's lock.
#[must_use]
pub struct Pending(&'static Record);

impl Pending {
    pub fn is_for(&self, record: &Record) -> bool {
        std::ptr::eq(self.0, record)
    }

    pub fn context(&self) -> u64 {
        self.0.context()
    }

    pub fn set_position(&self, position: u32) {
        let kind = self.0.detail.load(Relaxed) & KIND;
        self.0.detail.store(kind | (u64::from(position) + 1) << POSITION_SHIFT, Relaxed);
    }

    #[inline(always)]
    pub fn complete(self, outcome: impl Into<Outcome>) {
        let (record, Outcome { status, error }) = (self.0, outcome.into());
        record.envelope.store(pair(status.source, status.tag), Relaxed);
        record.detail.store(status.bytes as u64 | if status.cancelled { CANCELLED } else { 0 }, Relaxed);
        if error.is_some() {
            // SAFETY: the cell is ours until the request is complete.
            unsafe { *record.error.get() = error };
        }
        record.state().complete(record.ordered());
    }
}
