//! How a wait spends its time: it spins, then yields between short spins, then sleeps.
//!
//! A yield is cheap while those who share the core also yield. One that computes keeps the core for a whole time slice,
//! whereas a sleeper gets it back as soon as it is woken. So a thread whose yields prove slow does without for a while.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::node::Node;
use crate::sys::clock;
use crate::sys::sync::yield_now;
use crate::sys::threads::threaded;

/// About a microsecond, which covers a round trip between two cores.
const SPINS: u32 = 64;
/// Waking takes tens of microseconds, which is a few percent of a wait that has lasted this long.
const AWAKE: Duration = Duration::from_millis(1);
/// It doubles, up to so many times, while sleeps keep ending soon. Two ranks that wake each other can otherwise go on like
/// that: a hypervisor takes their idling as a reason to give them one core, on which each waits out the other's spin.
const MOST_DOUBLINGS: u32 = 4;
/// Where ranks share cores, one that stays awake takes time from the one that it waits for.
const AWAKE_IF_OVERSUBSCRIBED: Duration = Duration::from_micros(200);
/// Under a quota, a wait stays awake for about as long as sleeping and waking would cost.
const AWAKE_UNDER_QUOTA: Duration = Duration::from_micros(20);
/// A yield that takes this long has lost the core for a time slice.
const SLOW_YIELD: Duration = Duration::from_micros(500);
/// How long a thread does without yields, once two have been slow in about as much time.
const WITHOUT_YIELDS: Duration = Duration::from_millis(50);
/// The bounds of a sleep from which no doorbell will wake us.
const SHORT_SLEEP: [Duration; 2] = [Duration::from_micros(50), Duration::from_millis(5)];

thread_local! {
    /// When this thread's last two slow yields ended, the later one first.
    static SLOW_YIELDS: Cell<[Option<Instant>; 2]> = const { Cell::new([None; 2]) };
    /// How many of this thread's last waits that slept have ended soon after.
    static BRIEF_SLEEPS: Cell<u32> = const { Cell::new(0) };
}

/// How long a wait that has a core to itself stays awake.
fn awake() -> Duration {
    AWAKE * (1 << BRIEF_SLEEPS.get().saturating_sub(1))
}

fn avoids_yields(now: Instant) -> bool {
    matches!(SLOW_YIELDS.get(), [Some(last), Some(before)] if now - last < WITHOUT_YIELDS && last - before < 2 * WITHOUT_YIELDS)
}

#[derive(PartialEq, Eq)]
pub enum Pace {
    Spin,
    Yield,
    Sleep,
}

/// The state of one stretch in which nothing has moved.
#[derive(Default)]
pub struct Backoff {
    spins: u32,
    since: Option<Instant>,
    ran_out: bool,
}

impl Drop for Backoff {
    #[inline(always)]
    fn drop(&mut self) {
        if self.ran_out {
            self.note_sleep();
        }
    }
}

impl Backoff {
    #[inline(always)]
    pub fn next(&mut self, node: &Node) -> Pace {
        if self.spins < SPINS && !node.cores.oversubscribed() {
            self.spins += 1;
            return Pace::Spin;
        }
        self.after_spins(node)
    }

    fn after_spins(&mut self, node: &Node) -> Pace {
        let now = clock::now();
        let (awake, pace) = match (avoids_yields(now), node.cores.oversubscribed()) {
            (true, true) => return Pace::Sleep,
            _ if node.cores.limited_by_quota() => (AWAKE_UNDER_QUOTA, Pace::Yield),
            (true, false) => (awake(), Pace::Spin),
            (false, true) => (AWAKE_IF_OVERSUBSCRIBED, Pace::Yield),
            (false, false) => (awake(), Pace::Yield),
        };
        if self.since.is_none() {
            // Only activity during this stretch extends it.
            node.doorbells.take_stay_awake();
        }
        if now - *self.since.get_or_insert(now) >= awake {
            self.ran_out = true;
            return Pace::Sleep;
        }
        self.spins = 0;
        pace
    }

    #[cold]
    fn note_sleep(&mut self) {
        let was_short = self.idle() < 4 * awake();
        BRIEF_SLEEPS.set(if was_short { BRIEF_SLEEPS.get().min(MOST_DOUBLINGS) + 1 } else { 0 });
    }

    /// How long to sleep before looking again: a small part of the time already waited.
    pub fn short_sleep(&mut self) -> Duration {
        (self.idle() / 16).clamp(SHORT_SLEEP[0], SHORT_SLEEP[1])
    }

    fn idle(&mut self) -> Duration {
        let now = clock::now();
        now - *self.since.get_or_insert(now)
    }
}

/// Yields the core. Among a program's own threads a slow yield is no loss, so it counts only where there are none.
pub fn timed_yield() {
    let began = clock::now();
    yield_now();
    let now = clock::now();
    if now - began >= SLOW_YIELD && !threaded() {
        SLOW_YIELDS.set([Some(now), SLOW_YIELDS.get()[0]]);
    }
}

/// Spins for about a microsecond, unless cores are shared. Returns whether `has_come` became true.
#[inline(always)]
pub fn spin_briefly(node: &Node, has_come: impl Fn() -> bool) -> bool {
    !node.cores.oversubscribed()
        && (0..SPINS).any(|_| {
            std::hint::spin_loop();
            has_come()
        })
}
