//! A request of any kind, as the hold that its owner has on a completion record.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::task::{self, Poll};

use super::observed;
use crate::base::call;
use crate::base::error::{Error, Result};
use crate::base::events::Event;
use crate::completion::{Awaited, Key, Outcome, Pending as Promise, Record, Status, Waiter, Watched, find};
use crate::error;
use crate::recovery::interruption;
use crate::worker::{Goal, WorkerSet, pool};

/// What a request that is more than its record does differently.
pub(super) trait Kind: Any + Send + Sync {
    /// The record that has to complete, given the request's own. `None` while it is inactive.
    fn awaited(&self, own: &'static Record) -> Option<&'static Record>;
    fn peek(&self) -> Outcome;
    fn cancel(&self, is_complete: bool) -> Result<()>;
    /// Comes when the request is given up. Returns whether it may go now.
    fn free(&self) -> (bool, Result<()>) {
        (true, Ok(()))
    }
}

struct Extension(Box<dyn Kind>);

/// Dropping one that is not complete lets its operation go on unobserved.
#[must_use]
pub struct Request(Watched);

impl From<Watched> for Request {
    #[inline(always)]
    fn from(watched: Watched) -> Self {
        Request(watched)
    }
}

/// Runs `future`, which moves about so many `bytes`, in the background. It is polled at once, and after each wake-up by
/// whichever thread makes progress.
pub fn spawn(bytes: usize, future: impl Future<Output = Result<Status>> + Send + 'static) -> Request {
    let (request, promise) = Request::promise();
    pool().spawn(future, promise);
    request.in_background(bytes)
}

impl Request {
    /// A request that is complete, with an empty status. It costs nothing.
    #[inline(always)]
    pub fn done() -> Request {
        Request(Watched::done())
    }

    /// Whether this is such a request.
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.0.is_done()
    }

    pub fn finished(outcome: impl Into<Outcome>) -> Request {
        let (request, promise) = Request::promise();
        promise.complete(outcome);
        request
    }

    /// A request that any thread may complete through the promise.
    pub fn promise() -> (Request, Promise) {
        let (watched, promise) = pool().promise();
        (Request(watched), promise)
    }

    /// For an operation on `bytes` that the program is not about to wait for: has it finish while the program computes.
    #[inline(always)]
    pub fn in_background(self, bytes: usize) -> Request {
        if !self.0.is_complete() {
            pool().note_started(bytes);
        }
        self
    }

    /// Hands the request to the program.
    #[inline(always)]
    pub fn into_key(self) -> Key {
        ManuallyDrop::new(self).0.key()
    }

    /// The request that the program holds under `key`. The program goes on holding it, unless it is taken out of the
    /// wrapper.
    ///
    /// # Safety
    /// No other thread uses the request meanwhile, except as the standard allows for cancelling.
    #[inline(always)]
    #[expect(unsafe_code, reason = "the program holds the other end")]
    pub unsafe fn from_key(key: Key) -> Option<ManuallyDrop<Request>> {
        // SAFETY: a live key came from `into_key`, which gave up the waiting side.
        find(key).map(|record| ManuallyDrop::new(Request(unsafe { Watched::resume(record) })))
    }

    /// Makes this a request of another kind.
    pub(super) fn of_kind(mut self, kind: impl Kind) -> Request {
        self.0.replace_extension(Some(Box::new(Extension(Box::new(kind)))));
        self
    }

    #[inline(always)]
    fn kind(&self) -> Option<&dyn Kind> {
        self.0.extension()?.downcast_ref().map(|Extension(kind)| &**kind)
    }

    #[inline(always)]
    pub(super) fn as_kind<K: Kind>(&self) -> Option<&K> {
        (self.kind()? as &dyn Any).downcast_ref()
    }

    /// The record that has to complete, or `None` for an inactive persistent request.
    #[inline(always)]
    pub(super) fn awaited(&self) -> Option<&'static Record> {
        self.kind().map_or(Some(self.0.record()), |kind| kind.awaited(self.0.record()))
    }

    /// The key of that record, which for a persistent request is another in each round.
    pub fn operation(&self) -> Option<Key> {
        self.awaited().map(Record::key)
    }

    /// Whether waiting would return at once.
    #[inline(always)]
    pub fn is_complete(&self) -> bool {
        self.awaited().is_none_or(Record::is_complete)
    }

    /// The bits of the context in which the request communicates, or 0.
    #[inline(always)]
    pub fn context(&self) -> u64 {
        self.0.context()
    }

    /// Names the context for a request that did not come from a channel, so that its errors find their handler.
    pub fn in_context(self, context: u64) -> Request {
        if !self.0.is_done() {
            self.0.set_context(context);
        }
        self
    }

    /// Progresses everything until the request is complete. A receive that is [interrupted](Self::interruption) fails.
    #[inline(always)]
    pub fn settle(&self) {
        if let Some(record) = self.awaited().filter(|record| !record.is_complete()) {
            await_record(record);
        }
    }

    /// The same, but such a receive stays as it is, and this returns the error.
    #[inline(always)]
    pub fn settle_unless_interrupted(&self) -> Result<()> {
        self.awaited().filter(|record| !record.is_complete()).map_or(Ok(()), await_unless_interrupted)
    }

    /// Fails for a receive from any source that is not complete, while a process that might send to it has failed.
    pub fn interruption(&self) -> Result<()> {
        self.awaited().and_then(interruption).map_or(Ok(()), |cause| Err(still_pending(&cause)))
    }

    /// Comes before the program's call concludes this request. For observers, it waits and notes what was received.
    #[inline(always)]
    pub fn note_conclusion(&self) {
        if call::is_observed() {
            self.await_and_note();
        }
    }

    #[cold]
    #[inline(never)]
    fn await_and_note(&self) {
        if self.settle_unless_interrupted().is_ok() {
            self.awaited().into_iter().for_each(observed::note_concluded);
        }
    }

    /// Progresses once if the request is not complete, and returns whether it is now.
    pub fn test(&self) -> bool {
        if let Some(record) = self.awaited().filter(|record| !record.is_complete()) {
            pool().poll(WorkerSet::of(record.worker()), move || vec![(record.context(), record.awaited())]);
            if call::is_observed() && !record.is_complete() {
                call::tell(Event::Polled(observed::need(record)));
            }
        }
        self.is_complete()
    }

    /// Frees a request that is complete and not persistent, and returns its outcome. It may run user code.
    #[inline(always)]
    pub fn finish(self) -> Outcome {
        match self.finish_simply() {
            Ok(status) => status.into(),
            Err(request) => request.finish_fully(),
        }
    }

    /// [`finish`](Self::finish) for a plain request that has succeeded. Any other comes back.
    #[inline(always)]
    pub fn finish_simply(self) -> std::result::Result<Status, Request> {
        self.0.finish_simply().map_err(Request)
    }

    #[cold]
    fn finish_fully(self) -> Outcome {
        let Outcome { status, error } = self.peek();
        Outcome { status, error: self.release().err().or(error) }
    }

    /// Gives up the request. One whose operation goes on comes back, under a handle that the program no longer has.
    pub(super) fn release(self) -> Result<Option<Request>> {
        let (may_go, freed) = self.kind().map_or((true, Ok(())), Kind::free);
        if !may_go {
            self.into_key();
            return freed.map(|()| None);
        }
        freed.map(|()| (!self.is_complete()).then(|| self.0.retire()).map(|()| self))
    }

    /// The outcome of a complete request, which stays as it is.
    pub fn peek(&self) -> Outcome {
        self.kind().map_or_else(|| self.0.outcome(), Kind::peek)
    }

    #[inline]
    pub fn wait(self) -> Result<Status> {
        self.settle();
        self.finish().into_result()
    }

    /// As a future, like the request itself, but with the status beside an error.
    pub async fn outcome(self) -> Outcome {
        std::future::poll_fn(|task| if self.poll_complete(task) { Poll::Ready(()) } else { Poll::Pending }).await;
        self.finish()
    }

    /// One step of a future. A task, or a thread about to sleep, is woken by the completion. Any other caller is
    /// spinning, and so progresses the request's worker.
    #[inline]
    pub fn poll_complete(&self, task: &task::Context) -> bool {
        let Some(record) = self.awaited().filter(|record| !record.is_complete()) else { return true };
        if let Some(waiter) = Waiter::of(task.waker()) {
            give_up_if_interrupted(record);
            return !pool().watch(record, waiter);
        }
        record.worker().inspect(|&worker| _ = pool().progress(worker));
        record.is_complete()
    }

    /// Asks for the operation to be undone. The request still has to complete, and its status tells whether it was.
    pub fn cancel(&self) -> Result<()> {
        match (self.kind(), self.0.worker()) {
            (Some(kind), _) => kind.cancel(self.is_complete()),
            (None, Some(worker)) => {
                let mut endpoint = pool().lock(worker);
                endpoint.cancel(&self.0);
                pool().unlock(endpoint);
                Ok(())
            }
            (None, None) if self.is_complete() => Ok(()),
            (None, None) => Err(error!(Request, "only point-to-point and generalized requests can be cancelled")),
        }
    }
}

impl Future for Request {
    type Output = Result<Status>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context) -> Poll<Self::Output> {
        if !self.poll_complete(task) {
            return Poll::Pending;
        }
        Poll::Ready(std::mem::replace(&mut *self, Request::done()).finish().into_result())
    }
}

struct Completion(&'static Record);

impl Goal for Completion {
    const BY_REQUESTS: bool = true;

    #[inline(always)]
    fn reached(&mut self) -> bool {
        self.0.is_complete()
    }

    fn watch(&mut self, waiter: &'static Waiter) -> bool {
        pool().watch(self.0, waiter) && interruption(self.0).is_none()
    }

    fn awaited(&self) -> Vec<(u64, Awaited)> {
        vec![(self.0.context(), self.0.awaited())]
    }
}

fn still_pending(cause: &Error) -> Error {
    error!(ProcFailedPending, "the receive from any source is still pending, but {}", cause.message())
}

fn give_up_if_interrupted(record: &Record) {
    if let Some((cause, worker)) = interruption(record).zip(record.worker()) {
        pool().lock(worker).fail_receive(record, &cause);
    }
}

#[inline(never)]
fn await_record(record: &'static Record) {
    while await_unless_interrupted(record).is_err() {
        give_up_if_interrupted(record);
    }
}

#[inline(always)]
fn await_unless_interrupted(record: &'static Record) -> Result<()> {
    if call::is_observed() { await_observed(record) } else { await_unobserved(record) }
}

#[inline(never)]
fn await_unobserved(record: &'static Record) -> Result<()> {
    loop {
        pool().wait(WorkerSet::of(record.worker()), &mut Completion(record));
        if record.is_complete() {
            return Ok(());
        }
        interruption(record).map_or(Ok(()), |cause| Err(still_pending(&cause)))?;
    }
}

#[cold]
#[inline(never)]
fn await_observed(record: &'static Record) -> Result<()> {
    call::tell(Event::Awaits(observed::need(record)));
    await_unobserved(record).inspect(|()| call::tell(observed::served(record)))
}
