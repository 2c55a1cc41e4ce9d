//! The end of the UCP workers. UCX cannot take the loss of a connection that it is still setting up, so every process
//! flushes its workers, and serves the others' flushes, before any destroys one.

use std::time::{Duration, Instant};

use ucx_sys::{UCS_INPROGRESS, Ucp, ucp_worker_h};

use super::worker::status_of;
use crate::error::Result;
use crate::launch::Launcher;

/// Every message has been delivered by now, so a peer that no longer answers is not worth a longer wait.
const PATIENCE: Duration = Duration::from_secs(10);

/// A UCP worker whose callbacks no longer matter.
pub struct Retired(pub ucp_worker_h);

// SAFETY: the worker is made for use by one thread at a time, and this is its only handle.
unsafe impl Send for Retired {}

/// All processes call this, each with all of its workers.
pub fn close(call: &Ucp, workers: Vec<Retired>, launcher: &Launcher) -> Result<()> {
    // SAFETY: the workers are ours, and this is not a callback.
    let mut progress = || workers.iter().for_each(|worker| while unsafe { call.ucp_worker_progress(worker.0) } != 0 {});
    // SAFETY: the workers are ours.
    let flush = |worker: &Retired| unsafe { call.ucp_worker_flush_nbx(worker.0, &Default::default()) };
    let requests: Vec<_> = workers.iter().map(flush).filter(|&request| status_of(request).is_none()).collect();
    let start = Instant::now();
    for request in requests {
        // SAFETY: the request is ours until it is freed, which is its last use.
        unsafe {
            while call.ucp_request_check_status(request) == UCS_INPROGRESS && start.elapsed() < PATIENCE {
                progress();
                std::thread::yield_now();
            }
            call.ucp_request_free(request);
        }
    }
    launcher.fence(&mut progress)?;
    // SAFETY: the handles are consumed.
    workers.into_iter().for_each(|worker| unsafe { call.ucp_worker_destroy(worker.0) });
    Ok(())
}
