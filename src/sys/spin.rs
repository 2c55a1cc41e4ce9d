//! Waiting for a thread or a process that itself waits for nothing.

use crate::sys::sync::{spin_loop, yield_now};

const SPINS_PER_YIELD: u32 = 256;

/// For an outcome that is about to come, unless whoever brings it has lost its core.
#[inline]
pub fn spin_until<T>(outcome: impl Fn() -> Option<T>) -> T {
    let mut spins = 0;
    loop {
        match outcome() {
            Some(outcome) => return outcome,
            None if spins < SPINS_PER_YIELD => spin_loop(),
            None => yield_now(),
        }
        spins = SPINS_PER_YIELD.min(spins + 1);
    }
}
