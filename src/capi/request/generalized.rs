//! Generalized requests.

use crate::abi::{MPI_Grequest_cancel_function, MPI_Grequest_free_function, MPI_Grequest_query_function};
use crate::capi::prelude::*;
use crate::request::{Callbacks, Outcome, Request, Status};

struct Program {
    query: MPI_Grequest_query_function,
    free: MPI_Grequest_free_function,
    cancel: MPI_Grequest_cancel_function,
    state: Opaque,
}

fn result(code: i32, callback: &str) -> Result<()> {
    if code == abi::MPI_SUCCESS { Ok(()) } else { Err(Error::from_callback(code, callback)) }
}

impl Callbacks for Program {
    fn query(&self) -> Outcome {
        let mut status = MPI_Status::from_integers([0; _]);
        super::fill_empty(Some(&mut status));
        // SAFETY: the program gave us this function for its state and a status.
        let code = unsafe { (self.query)(self.state.as_ptr(), &raw mut status) };
        let source = match status.MPI_SOURCE {
            abi::MPI_ANY_SOURCE => Status::ANY,
            abi::MPI_PROC_NULL => Status::NOBODY,
            rank => rank,
        };
        let tag = if status.MPI_TAG == abi::MPI_ANY_TAG { Status::ANY } else { status.MPI_TAG };
        let status = Status { source, tag, bytes: status.bytes(), cancelled: status.cancelled() };
        Outcome { status, error: result(code, "query_fn").err() }
    }

    fn free(&self) -> Result<()> {
        // SAFETY: the program gave us this function for its state.
        result(unsafe { (self.free)(self.state.as_ptr()) }, "free_fn")
    }

    fn cancel(&self, complete: bool) -> Result<()> {
        // SAFETY: the program gave us this function for its state.
        result(unsafe { (self.cancel)(self.state.as_ptr(), complete.into()) }, "cancel_fn")
    }
}

/// Makes a request that the program itself will declare complete.
pub fn MPI_Grequest_start(
    query_fn: MPI_Grequest_query_function,
    free_fn: MPI_Grequest_free_function,
    cancel_fn: MPI_Grequest_cancel_function,
    extra_state: Opaque,
    request: Out<Request>,
) -> Result<()> {
    request.set(Request::generalized(Program { query: query_fn, free: free_fn, cancel: cancel_fn, state: extra_state }))
}

/// Declares a generalized request complete.
pub fn MPI_Grequest_complete(request: RequestHandle) -> Result<()> {
    Request::declare_complete(request.held("request")?)
}
