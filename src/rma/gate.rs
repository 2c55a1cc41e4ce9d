//! The accumulate gate, which keeps atomics and plain loops on one rank's memory from running at the same time.
//!
//! While the gate is open, anybody may update the memory with the processor's atomics, and counts them as in flight. An
//! update that needs a plain loop takes the gate's lock, closes the gate, and has to see every count at zero before it
//! starts. All updates then take the lock, until a run of small ones opens the gate again.
//!
//! No function here waits, and nobody waits while holding the lock. A caller that is turned away tries again.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::sys::sync::{AtomicU32, heavy_fence_across_processes, light_fence};

/// So many small updates in a row open a closed gate. Closing it again costs about a hundred of them.
pub const REOPEN_AFTER: u32 = 1024;
/// The value of `Gate::drained` once no atomic can be in flight.
const ALL: u32 = u32::MAX;

/// All zeroes is an open gate. Its other words change only while `locked` is held.
#[derive(Default)]
#[repr(C)]
pub struct Gate {
    /// How many more small updates it takes to open the gate.
    closed: AtomicU32,
    /// How many of the counts have been seen at zero since the gate closed. The next try goes on from there.
    drained: AtomicU32,
    /// The number of the user that holds it, or 0.
    locked: AtomicU32,
}

impl Gate {
    pub fn is_locked_by(&self, user: u32) -> bool {
        self.locked.load(Relaxed) == user
    }
}

#[cfg(test)]
impl Gate {
    /// A closed gate that the next small update opens.
    pub fn about_to_open() -> Gate {
        let gate = Gate::default();
        gate.closed.store(1, Relaxed);
        gate.drained.store(ALL, Relaxed);
        gate
    }
}

/// Counts the atomics that some threads of one process have in flight, at any gate of the window.
#[derive(Default)]
#[repr(C)]
pub struct InFlight(AtomicU32);

impl InFlight {
    /// Acquires the atomics that have ended. It is an update so that it also releases the closing of the gate to
    /// whoever raises the count next.
    pub fn is_zero(&self) -> bool {
        self.0.load(Relaxed) == 0 && self.0.compare_exchange(0, 0, AcqRel, Relaxed).is_ok()
    }
}

/// One thread's way to one gate.
pub struct GateHandle<'a, I> {
    pub gate: &'a Gate,
    pub own: &'a InFlight,
    /// Tells its process from the gate's other users. It is not 0.
    pub user: u32,
    /// Whether other threads may use `own` at the same time.
    pub concurrent: bool,
    /// Whether closing the gate fences all processes, so that a plain store can raise a count.
    pub membarrier: bool,
    /// The counts of all who use this gate, in an order that they agree on.
    pub all: I,
}

/// Allows atomics until it is dropped.
pub struct AtomicsGuard<'a> {
    own: &'a InFlight,
    concurrent: bool,
}

impl Drop for AtomicsGuard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.concurrent {
            self.own.0.fetch_sub(1, Release);
        } else {
            self.own.0.store(0, Release);
        }
    }
}

impl<'a, I: Iterator<Item = &'a InFlight> + Clone> GateHandle<'a, I> {
    /// `None` if the gate is closed. It raises the count and then reads the gate, and `close` does the reverse, so at
    /// least one of the two sees the other.
    #[inline(always)]
    pub fn try_atomics(&self) -> Option<AtomicsGuard<'a>> {
        if self.membarrier && !self.concurrent {
            self.own.0.store(1, Relaxed);
            // Pairs with the heavy fence in `close`.
            light_fence();
        } else {
            // Pairs with the release in `is_zero`.
            self.own.0.fetch_add(1, Acquire);
        }
        let guard = AtomicsGuard { own: self.own, concurrent: self.concurrent };
        // Pairs with the release that opens the gate.
        if self.gate.closed.load(Acquire) == 0 { Some(guard) } else { None }
    }

    /// Runs `work` while nobody else updates the memory, or returns `None` if somebody does now. A `small` update is
    /// one that atomics could have made.
    pub fn try_exclusive<T>(&self, small: bool, work: impl FnOnce() -> T) -> Option<T> {
        let Gate { closed, locked, .. } = self.gate;
        if locked.load(Relaxed) != 0 || locked.compare_exchange(0, self.user, Acquire, Relaxed).is_err() {
            return None;
        }
        let outcome = self.close().then(work);
        if outcome.is_some() {
            closed.store(if small { closed.load(Relaxed) - 1 } else { REOPEN_AFTER }, Release);
        }
        locked.store(0, Release);
        outcome
    }

    /// Closes the gate if it is open, and returns whether the atomics from before have all ended.
    fn close(&self) -> bool {
        let Gate { closed, drained, .. } = self.gate;
        if closed.load(Relaxed) == 0 {
            closed.store(REOPEN_AFTER, Relaxed);
            drained.store(0, Relaxed);
            if self.membarrier {
                heavy_fence_across_processes();
            }
        }
        let known = drained.load(Relaxed);
        if known == ALL {
            return true;
        }
        let busy = self.all.clone().skip(known as usize).position(|count| !count.is_zero());
        drained.store(busy.map_or(ALL, |more| known + more as u32), Relaxed);
        busy.is_none()
    }
}
