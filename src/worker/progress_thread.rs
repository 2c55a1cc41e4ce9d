//! The thread that serves the default worker while the program is outside the library. It sleeps until a peer wakes it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use super::backoff::Backoff;
use super::default::Server;
use super::pool::Pool;
use crate::base::error::Result;
use crate::sys::{cores, signals};
use crate::transport::Activity;

/// Every frame from another node would wake the thread, so it stops listening for this long when the program is in the
/// library anyway.
const STAND_BACK: Duration = Duration::from_millis(1);

impl Pool {
    /// Starts the thread, unless it runs or the user has turned it off.
    pub fn start_progress_thread(&'static self) -> Result<()> {
        let mut thread = self.progress_thread.lock();
        if thread.is_none() && self.config.progress_thread {
            self.stopping.store(false, Release);
            *thread = Some(signals::spawn("volley/progress", || self.serve_in_background())?);
        }
        Ok(())
    }

    pub fn stop_progress_thread(&self) {
        if let Some(thread) = self.progress_thread.lock().take() {
            self.stopping.store(true, Release);
            self.node().doorbells.own_progress_thread().wake();
            let _never_panics = thread.join();
        }
    }

    /// The thread never spins or yields: the scheduler lets one that has used little time interrupt a busy one.
    fn serve_in_background(&self) {
        let doorbell = self.node().doorbells.own_progress_thread();
        cores::ask_for_short_turns();
        let mut backoff = Backoff::default();
        loop {
            let count = doorbell.arm();
            if self.stopping.load(Acquire) {
                return;
            }
            if self.attended.swap(false, Relaxed) {
                doorbell.sleep(count, Some(STAND_BACK));
                continue;
            }
            let served = self.default_worker().progress(Server::ProgressThread);
            match if served == Activity::Moved { served } else { served.max(self.arm_network(0)) } {
                Activity::Moved => {
                    // What we served may be what a sleeping wait of the program is waiting for.
                    self.node().doorbells.own().wake();
                    backoff = Backoff::default();
                }
                Activity::Stalled => doorbell.sleep(count, Some(backoff.short_sleep())),
                Activity::Idle => {
                    doorbell.sleep(count, None);
                    // The program may have left the library long ago.
                    self.attended.store(false, Relaxed);
                    backoff = Backoff::default();
                }
            }
        }
    }
}
