//! The engine's one source of time, so that a simulated job can replace it.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

#[inline]
pub fn now() -> Instant {
    #[cfg(test)]
    if let Some(now) = super::coroutine::now() {
        return now;
    }
    Instant::now()
}

/// The same clock, from an origin that all processes of the node share.
#[inline]
pub fn monotonic() -> Duration {
    #[cfg(test)]
    if let Some(time) = super::coroutine::TIME.get() {
        return time;
    }
    clock_gettime(ClockId::Monotonic).try_into().unwrap_or_default()
}
