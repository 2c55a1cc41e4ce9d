//! The engine's one source of time, so that a simulated job can replace it.

use std::time::Instant;

#[inline]
pub fn now() -> Instant {
    #[cfg(test)]
    if let Some(now) = super::coroutine::now() {
        return now;
    }
    Instant::now()
}
