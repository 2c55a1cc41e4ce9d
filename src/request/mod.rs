//! Requests as their owners see them: waiting, testing, cancelling and freeing.
//!
//! Most requests are just a completion record. Persistent and generalized ones keep more in its extension.

mod generalized;
mod persistent;
mod several;

use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{self, Poll};

pub use generalized::Callbacks;
use generalized::Generalized;
use parking_lot::Mutex;
use persistent::Persistent;
use rustc_hash::FxHashSet;
pub use several::{AnyOf, Readiness};

use crate::completion::{Awaited, Record, Records, Watched, find};
pub use crate::completion::{Key, Outcome, Pending as Promise, Status};
use crate::error;
use crate::error::Result;
use crate::sys::bell::Bell;
use crate::worker::{Goal, Home, pool};

/// The records of the requests that belong to no worker.
static RECORDS: LazyLock<Mutex<Records>> = LazyLock::new(|| Mutex::new(Records::new(None)));

enum Extension {
    Persistent(Persistent),
    Generalized(Generalized),
}

/// Dropping one that is not complete lets its operation go on unobserved.
#[must_use]
pub struct Request(Watched);

impl From<Watched> for Request {
    #[inline(always)]
    fn from(watched: Watched) -> Self {
        Request(watched)
    }
}

/// Runs `future` in the background. It is polled at once, and then by every thread that waits or tests.
pub fn spawn(future: impl Future<Output = Result<Status>> + Send + 'static) -> Request {
    let (request, promise) = Request::promise();
    pool().spawn(future, promise);
    request
}

/// The contexts in which operations go on whose requests were freed.
pub fn contexts_of_freed() -> FxHashSet<u64> {
    let mut contexts = pool().contexts_of_freed();
    contexts.extend(RECORDS.lock().abandoned().map(Record::context));
    contexts
}

/// Waits for the sends and receives whose requests were freed, in the contexts that are `wanted`.
pub fn finish_freed(wanted: impl Fn(u64) -> bool) {
    let mut contexts = contexts_of_freed();
    contexts.retain(|&context| wanted(context));
    let mut finished = || contexts.is_empty() || contexts.is_disjoint(&contexts_of_freed());
    pool().wait(Home::EVERYWHERE, &mut finished);
}

impl Request {
    /// A request that is complete, with an empty status. It costs nothing.
    #[inline(always)]
    pub fn done() -> Request {
        Request(Watched::done())
    }

    pub fn finished(outcome: impl Into<Outcome>) -> Request {
        let (request, promise) = Request::promise();
        promise.complete(outcome);
        request
    }

    /// A request that any thread may complete through the promise.
    pub fn promise() -> (Request, Promise) {
        let (watched, promise) = RECORDS.lock().begin(0, Awaited::Other);
        (Request(watched), promise)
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

    #[inline(always)]
    fn extension(&self) -> Option<&Extension> {
        self.0.extension()?.downcast_ref()
    }

    /// The record that has to complete, or `None` for an inactive persistent request.
    #[inline(always)]
    fn awaited(&self) -> Option<&'static Record> {
        if self.is_plain() {
            return Some(self.0.record());
        }
        match self.as_persistent() {
            Some(persistent) => persistent.awaited(),
            None => Some(self.0.record()),
        }
    }

    /// Whether the request is neither persistent nor generalized.
    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.0.extension().is_none()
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

    /// Progresses everything until the request is complete.
    #[inline(always)]
    pub fn settle(&self) {
        if let Some(record) = self.awaited().filter(|record| !record.is_complete()) {
            await_record(record);
        }
    }

    /// Progresses once if the request is not complete, and returns whether it is now.
    pub fn test(&self) -> bool {
        if let Some(record) = self.awaited().filter(|record| !record.is_complete()) {
            pool().test(Home::of(record.worker()));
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
        Outcome { status, error: self.free().err().or(error) }
    }

    /// The outcome of a complete request, which stays as it is.
    pub fn peek(&self) -> Outcome {
        match self.extension() {
            None => self.0.outcome(),
            Some(Extension::Persistent(persistent)) => persistent.peek(),
            Some(Extension::Generalized(generalized)) => generalized.query(),
        }
    }

    #[inline]
    pub fn wait(self) -> Result<Status> {
        self.settle();
        self.finish().into_result()
    }

    /// As a future, like the request itself, but with the status beside an error.
    pub async fn outcome(self) -> Outcome {
        std::future::poll_fn(|_| if self.poll_complete() { Poll::Ready(()) } else { Poll::Pending }).await;
        self.finish()
    }

    /// One step of a future: progresses the request's worker, and has completion wake whoever polls.
    #[inline]
    pub fn poll_complete(&self) -> bool {
        let Some(record) = self.awaited().filter(|record| !record.is_complete()) else { return true };
        if let Some(worker) = record.worker() {
            pool().progress(worker);
        }
        !record.watch(pool().node().bell())
    }

    /// Asks for the operation to be undone. The request still has to complete, and its status tells whether it was.
    pub fn cancel(&self) -> Result<()> {
        match (self.extension(), self.0.worker()) {
            (Some(Extension::Persistent(persistent)), _) => persistent.cancel(),
            (Some(Extension::Generalized(generalized)), _) => generalized.cancel(self.is_complete()),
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

    fn poll(mut self: Pin<&mut Self>, _: &mut task::Context) -> Poll<Self::Output> {
        if !self.poll_complete() {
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

    fn watch(&mut self, bell: &'static Bell) -> bool {
        self.0.watch(bell)
    }

    fn awaited(&self) -> Vec<(u64, Awaited)> {
        vec![(self.0.context(), self.0.awaited())]
    }
}

#[inline(never)]
fn await_record(record: &'static Record) {
    pool().wait(Home::of(record.worker()), &mut Completion(record));
}
