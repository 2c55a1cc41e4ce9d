//! `VOLLEY_TRACE`: the observer that prints a line for each call, when it returns.

use std::cell::Cell;

use crate::abi;
use crate::base::call::{CallSite, Observer};
use crate::launch::fatal;
use crate::sys::loader;

thread_local! {
    /// How many calls this thread is in. There are several when a callback calls MPI.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

pub struct Trace;

impl Observer for Trace {
    fn begin(&self, _: CallSite) {
        DEPTH.set(DEPTH.get() + 1);
    }

    fn end(&self, CallSite { function, return_address }: CallSite, code: i32) {
        DEPTH.set(DEPTH.get() - 1);
        let indent = "  ".repeat(DEPTH.get());
        // The byte before the return address is in the call instruction, and so on the call's source line.
        let caller = return_address.checked_sub(1).and_then(loader::locate);
        let caller = caller.map_or("an unknown place".into(), |location| location.to_string());
        let error = abi::explain(code).filter(|_| code != abi::MPI_SUCCESS);
        let error = error.map_or(String::new(), |(_, message)| format!(": {message}"));
        fatal::report(format_args!("{indent}{function} from {caller} returned {code}{error}"));
    }
}
