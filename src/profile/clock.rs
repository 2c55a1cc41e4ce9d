//! The job's clock, which counts nanoseconds from rank 0's start, and its relation to the ticks in which calls are timed.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::sys::clock::monotonic;
use crate::sys::ticks::Counter;

#[derive(Clone, Copy)]
pub struct Clock {
    pub counter: Counter,
    /// What this node's clock showed when the job's began. It wraps.
    pub origin: u64,
    /// The same moment in microseconds of the Unix epoch.
    pub started: u64,
    /// The ticks and this node's time when this process began to record.
    first: (u64, u64),
    /// The origin as it was known then.
    first_origin: Option<u64>,
}

/// Turns ticks into the job's time.
#[derive(Clone, Copy)]
pub struct Scale {
    ticks: u64,
    time: u64,
    nanoseconds_per_tick: f64,
}

pub fn node_time() -> u64 {
    monotonic().as_nanos() as u64
}

/// Both clocks at one moment. The thread may lose its core in between, so this takes the closest of a few tries.
fn read_both(counter: Counter) -> (u64, u64) {
    let tries = [(); 4].map(|()| (counter.read(), node_time(), counter.read()));
    let closest = tries.into_iter().min_by_key(|(before, _, after)| after.wrapping_sub(*before));
    closest.map_or((0, 0), |(before, time, after)| (before.midpoint(after), time))
}

impl Clock {
    /// A clock that begins now.
    pub fn start() -> Clock {
        let (counter, started) = (Counter::find(), SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default());
        let first = read_both(counter);
        Clock { counter, origin: first.1, started: started.as_micros() as u64, first, first_origin: None }
    }

    /// The same, set to the job's clock. The first setting is remembered, so that a later one shows the drift.
    pub fn set(self, origin: u64, started: u64) -> Clock {
        Clock { origin, started, first_origin: self.first_origin.or(Some(origin)), ..self }
    }

    pub fn now(&self) -> u64 {
        (node_time().wrapping_sub(self.origin) as i64).max(0) as u64
    }

    /// The job's time, and a rate for short spans that is rather too low than too high. `ticks` have just been read.
    pub fn time_and_ticks_per_nanosecond(&self, ticks: u64) -> (u64, f64) {
        let (passed, time) = (ticks.saturating_sub(self.first.0), self.now());
        let elapsed = time.wrapping_add(self.origin).wrapping_sub(self.first.1) as i64;
        (time, passed as f64 / elapsed.max(1) as f64)
    }

    /// From the start until now.
    pub fn scale(&self) -> Scale {
        let (ticks, time) = read_both(self.counter);
        let (first, time) =
            (self.first.1.wrapping_sub(self.first_origin.unwrap_or(self.origin)), time.wrapping_sub(self.origin));
        let nanoseconds = (time.wrapping_sub(first) as i64).max(1);
        Scale {
            ticks,
            time,
            nanoseconds_per_tick: nanoseconds as f64 / ticks.saturating_sub(self.first.0).max(1) as f64,
        }
    }
}

impl Scale {
    pub fn span(self, ticks: u64) -> u64 {
        (ticks as f64 * self.nanoseconds_per_tick) as u64
    }

    pub fn time(self, ticks: u64) -> u64 {
        (self.time as i64 as f64 - self.ticks.wrapping_sub(ticks) as i64 as f64 * self.nanoseconds_per_tick) as u64
    }
}
