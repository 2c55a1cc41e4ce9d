//! Requests one at a time, and what all calls that complete requests share.

pub mod arrays;
pub mod generalized;

use std::mem::ManuallyDrop;

use crate::abi::Word;
use crate::base::call;
use crate::capi::names::comm_of;
use crate::capi::prelude::*;
use crate::p2p::Context;
use crate::request::{Key, Outcome, Request, Status};

/// A request that the program holds, and goes on holding.
type HeldRequest = ManuallyDrop<Request>;

impl Store for Request {
    #[inline(always)]
    fn store(self) -> Result<Word> {
        RequestHandle::new(self.into_key().0).store()
    }
}

impl RequestHandle {
    /// `None` for the null request. `name` is the parameter's.
    #[inline(always)]
    pub fn held_or_null(self, name: &str) -> Result<Option<HeldRequest>> {
        // SAFETY: the standard lets only one thread at a time complete or free a request.
        match self.key().and_then(|key| unsafe { Request::from_key(Key(key)) }) {
            None if !self.is_null() => Err(self.invalid(name)),
            held => Ok(held),
        }
    }

    pub fn held(self, name: &str) -> Result<HeldRequest> {
        self.held_or_null(name)?.ok_or_else(|| self.invalid(name))
    }
}

/// Has the error handler of the communicator with this context see the error, if it still exists.
#[cold]
pub fn blame_context(error: Error, context: u64) -> Error {
    match comm_of(Context::from_bits(context)) {
        Some(comm) if error.origin().is_none() => comm.meta.blame(error),
        _ => error,
    }
}

/// Writes a status, unless the program ignores it.
#[inline(always)]
pub fn fill(to: Option<&mut MPI_Status>, status: Status) {
    let Some(to) = to else { return };
    let source = match status.source {
        Status::ANY => abi::MPI_ANY_SOURCE,
        Status::NOBODY => abi::MPI_PROC_NULL,
        rank => rank,
    };
    to.fill(
        source,
        if status.tag == Status::ANY { abi::MPI_ANY_TAG } else { status.tag },
        status.bytes,
        status.cancelled,
    );
}

/// Writes the status of a request that is null or inactive.
fn fill_empty(mut to: Option<&mut MPI_Status>) {
    fill(to.as_deref_mut(), Status::EMPTY);
    to.into_iter().for_each(|to| to.MPI_ERROR = abi::MPI_SUCCESS);
}

fn deliver_empty(status: Option<&mut MPI_Status>) -> Result<()> {
    fill_empty(status);
    Ok(())
}

#[inline(always)]
pub fn deliver(outcome: Outcome, status: Option<&mut MPI_Status>) -> Result<()> {
    fill(status, outcome.status);
    outcome.error.map_or(Ok(()), Err)
}

/// Waits for a request and ends it: frees it and makes `handle` null, or if it is persistent makes it inactive.
#[inline(always)]
fn conclude(request: HeldRequest, handle: &mut RequestHandle, status: Option<&mut MPI_Status>) -> Result<()> {
    match ManuallyDrop::into_inner(request).finish_simply() {
        Ok(finished) => {
            *handle = RequestHandle::null();
            deliver(finished.into(), status)
        }
        Err(request) => conclude_fully(ManuallyDrop::new(request), handle, status),
    }
}

#[inline(never)]
fn conclude_fully(request: HeldRequest, handle: &mut RequestHandle, status: Option<&mut MPI_Status>) -> Result<()> {
    if !request.is_active() {
        return deliver_empty(status);
    }
    let context = request.context();
    request.settle_unless_interrupted().map_err(|error| blame_context(error, context))?;
    let outcome = request.deactivate().unwrap_or_else(|| {
        *handle = RequestHandle::null();
        ManuallyDrop::into_inner(request).finish()
    });
    deliver(outcome, status).map_err(|error| blame_context(error, context))
}

#[inline(always)]
fn conclude_argument(held: HeldRequest, request: InOut<RequestHandle>, status: Option<&mut MPI_Status>) -> Result<()> {
    let mut handle = request.get()?;
    held.note_conclusion();
    let result = conclude(held, &mut handle, status);
    request.set(handle).and(result)
}

/// Writes the status of a complete request, which stays as it is.
fn inspect(request: &Request, status: Option<&mut MPI_Status>) -> Result<()> {
    if !request.is_active() {
        return deliver_empty(status);
    }
    uninterrupted(request)?;
    deliver(request.peek(), status).map_err(|error| blame_context(error, request.context()))
}

fn uninterrupted(request: &Request) -> Result<()> {
    request.interruption().map_err(|error| blame_context(error, request.context()))
}

/// Waits until a request is complete.
#[inline(always)]
pub fn MPI_Wait(request: InOut<RequestHandle>, status: Option<&mut MPI_Status>) -> Result<()> {
    lifetime::require_running()?;
    let Some(held) = request.get()?.held_or_null("request")? else { return deliver_empty(status) };
    if !held.is_complete() {
        let _looked_at_again = call::within("MPI_Wait", || held.settle_unless_interrupted());
    }
    conclude_argument(held, request, status)
}

/// Tells whether a request is complete, and ends it if so.
pub fn MPI_Test(request: InOut<RequestHandle>, flag: Out<bool>, status: Option<&mut MPI_Status>) -> Result<()> {
    let held = request.get()?.held_or_null("request")?;
    let complete = held.as_ref().is_none_or(|held| held.test());
    flag.set(complete)?;
    match held {
        None => deliver_empty(status),
        Some(held) if complete => conclude_argument(held, request, status),
        Some(held) => uninterrupted(&held),
    }
}

/// Tells whether a request is complete, and leaves it as it is.
pub fn MPI_Request_get_status(request: RequestHandle, flag: Out<bool>, status: Option<&mut MPI_Status>) -> Result<()> {
    let held = request.held_or_null("request")?;
    let complete = held.as_ref().is_none_or(|held| held.test());
    flag.set(complete)?;
    match held {
        None => deliver_empty(status),
        Some(held) if complete => inspect(&held, status),
        Some(held) => uninterrupted(&held),
    }
}

/// Frees a request. An operation that is under way goes on.
pub fn MPI_Request_free(request: InOut<RequestHandle>) -> Result<()> {
    let held = request.get()?.held("request")?;
    request.set(RequestHandle::null())?;
    ManuallyDrop::into_inner(held).free()
}

/// Asks for a request's operation to be undone.
pub fn MPI_Cancel(request: InOut<RequestHandle>) -> Result<()> {
    let held = request.get()?.held("request")?;
    let context = held.context();
    held.cancel().map_err(|error| blame_context(error, context))
}

fn start(handle: RequestHandle, name: &str) -> Result<()> {
    let held = handle.held(name)?;
    held.start().map_err(|error| blame_context(error, held.context()))
}

/// Starts a persistent request.
pub fn MPI_Start(request: InOut<RequestHandle>) -> Result<()> {
    start(request.get()?, "request")
}

/// Starts persistent requests.
pub fn MPI_Startall(count: usize, array_of_requests: ArrayOut<RequestHandle>) -> Result<()> {
    array_of_requests.slice(count)?.iter().try_for_each(|&handle| start(handle, arrays::ELEMENT))
}
