//! Requests that the program completes itself. Its callbacks run with no lock held, and may call MPI.

use std::mem::ManuallyDrop;

use parking_lot::Mutex;

use super::{Extension, Outcome, Promise, Request, Status};
use crate::error;
use crate::error::Result;

pub trait Callbacks: Send + Sync {
    fn query(&self) -> Outcome;
    fn free(&self) -> Result<()>;
    fn cancel(&self, complete: bool) -> Result<()>;
}

pub(super) struct Generalized {
    callbacks: Box<dyn Callbacks>,
    state: Mutex<State>,
}

struct State {
    /// Until the program has declared the request complete.
    promise: Option<Promise>,
    /// Whether the program freed it before that. Its key then stays valid for the declaration.
    freed: bool,
}

impl Generalized {
    pub(super) fn query(&self) -> Outcome {
        self.callbacks.query()
    }

    pub(super) fn cancel(&self, complete: bool) -> Result<()> {
        self.callbacks.cancel(complete)
    }
}

impl Request {
    pub fn generalized(callbacks: impl Callbacks + 'static) -> Request {
        let (mut request, promise) = Request::promise();
        let state = Mutex::new(State { promise: Some(promise), freed: false });
        let generalized = Generalized { callbacks: Box::new(callbacks), state };
        request.0.replace_extension(Some(Box::new(Extension::Generalized(generalized))));
        request
    }

    fn as_generalized(&self) -> Option<&Generalized> {
        match self.extension()? {
            Extension::Generalized(generalized) => Some(generalized),
            Extension::Persistent(_) => None,
        }
    }

    /// Declares the program's generalized request complete.
    pub fn declare_complete(request: ManuallyDrop<Request>) -> Result<()> {
        let generalized =
            request.as_generalized().ok_or_else(|| error!(Request, "the request is not a generalized one"))?;
        let mut state = generalized.state.lock();
        let promise =
            state.promise.take().ok_or_else(|| error!(Request, "the request was declared complete before"))?;
        let freed = state.freed;
        // A waiter may free the request as soon as it is complete.
        drop(state);
        promise.complete(Status::EMPTY);
        if freed { ManuallyDrop::into_inner(request).free() } else { Ok(()) }
    }

    /// Gives up a request of any kind, in any state.
    pub fn free(self) -> Result<()> {
        let Some(generalized) = self.as_generalized() else { return Ok(()) };
        let mut state = generalized.state.lock();
        state.freed = true;
        let undeclared = state.promise.is_some();
        drop(state);
        if undeclared {
            self.into_key();
            return Ok(());
        }
        generalized.callbacks.free()
    }
}
