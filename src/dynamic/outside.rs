//! Waiting for something that is no MPI communication, such as a socket or a launcher.

use crate::base::error::Result;
use crate::request::{Request, Status};
use crate::sys::signals;
use crate::worker::pool;

/// Runs `work`, which blocks, on a thread of its own. This one makes progress meanwhile, and is never called deadlocked.
pub fn wait_outside<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let mut outcome = None;
    std::thread::scope(|scope| {
        let (_is_outside, (request, promise)) = (pool().sleepers.wait_outside(), Request::promise());
        signals::spawn_scoped(scope, "volley/outside", || {
            outcome = Some(work());
            promise.complete(Status::EMPTY);
        })?;
        request.wait()
    })?;
    outcome.expect("the thread has ended")
}
