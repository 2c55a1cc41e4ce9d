//! Requests that the program completes itself. Its callbacks run with no lock held, and may call MPI.

use std::mem::ManuallyDrop;

use parking_lot::Mutex;

use super::handle::{Kind, Request};
use crate::base::error::Result;
use crate::completion::{Outcome, Pending as Promise, Record, Status};
use crate::error;

pub trait Callbacks: Send + Sync {
    fn query(&self) -> Outcome;
    fn free(&self) -> Result<()>;
    fn cancel(&self, complete: bool) -> Result<()>;
}

struct Generalized {
    callbacks: Box<dyn Callbacks>,
    state: Mutex<State>,
}

struct State {
    /// Until the program has declared the request complete.
    promise: Option<Promise>,
    /// Whether the program freed it before that. Its key then stays valid for the declaration.
    freed: bool,
}

impl Kind for Generalized {
    fn awaited(&self, own: &'static Record) -> Option<&'static Record> {
        Some(own)
    }

    fn peek(&self) -> Outcome {
        self.callbacks.query()
    }

    fn cancel(&self, is_complete: bool) -> Result<()> {
        self.callbacks.cancel(is_complete)
    }

    fn free(&self) -> (bool, Result<()>) {
        let mut state = self.state.lock();
        state.freed = true;
        let is_declared = state.promise.is_none();
        drop(state);
        (is_declared, if is_declared { self.callbacks.free() } else { Ok(()) })
    }
}

impl Request {
    pub fn generalized(callbacks: impl Callbacks + 'static) -> Request {
        let (request, promise) = Request::promise();
        let state = Mutex::new(State { promise: Some(promise), freed: false });
        request.of_kind(Generalized { callbacks: Box::new(callbacks), state })
    }

    /// Declares the program's generalized request complete.
    pub fn declare_complete(request: ManuallyDrop<Request>) -> Result<()> {
        let generalized =
            request.as_kind::<Generalized>().ok_or_else(|| error!(Request, "the request is not a generalized one"))?;
        let mut state = generalized.state.lock();
        let promise =
            state.promise.take().ok_or_else(|| error!(Request, "the request was declared complete before"))?;
        let freed = state.freed;
        // A waiter may free the request as soon as it is complete.
        drop(state);
        promise.complete(Status::EMPTY);
        if freed { ManuallyDrop::into_inner(request).release().map(drop) } else { Ok(()) }
    }
}
