//! How a wait spends its time: it spins, then yields between short spins, then sleeps.

use std::time::{Duration, Instant};

use crate::transport::shm::{Lookout, Node};

/// About a microsecond, which covers a round trip between two cores.
const SPINS: u32 = 64;
/// Waking takes tens of microseconds, so a wait that has a core to itself stays awake for a hundred times that.
const AWAKE: Duration = Duration::from_millis(2);
/// Where ranks share cores, one that stays awake takes time from the one that it waits for.
const AWAKE_IF_CROWDED: Duration = Duration::from_micros(200);
/// Under a quota, a wait stays awake for about as long as sleeping and waking would cost.
const AWAKE_IF_RATIONED: Duration = Duration::from_micros(20);
/// The bounds of a sleep from which no bell will wake us.
const NAPS: [Duration; 2] = [Duration::from_micros(50), Duration::from_millis(5)];

#[derive(PartialEq, Eq)]
pub enum Pace {
    Spin,
    Yield,
    Sleep,
}

/// The state of one stretch in which nothing has moved.
#[derive(Default)]
pub struct Patience {
    spins: u32,
    since: Option<Instant>,
}

impl Patience {
    #[inline(always)]
    pub fn next(&mut self, node: &Node) -> Pace {
        if self.spins < SPINS && !node.crowded() {
            self.spins += 1;
            return Pace::Spin;
        }
        let awake = match (node.rationed(), node.crowded()) {
            (true, _) => AWAKE_IF_RATIONED,
            (_, true) => AWAKE_IF_CROWDED,
            _ => AWAKE,
        };
        if self.idle() < awake {
            self.spins = 0;
            return Pace::Yield;
        }
        Pace::Sleep
    }

    /// How long to sleep before looking again: a small part of the time already waited.
    pub fn nap(&mut self) -> Duration {
        (self.idle() / 16).clamp(NAPS[0], NAPS[1])
    }

    fn idle(&mut self) -> Duration {
        let now = Instant::now();
        now - *self.since.get_or_insert(now)
    }
}

/// Spins briefly for a frame of about `len` bytes. Returns whether it has come.
#[inline(always)]
pub fn await_frame(lookout: Lookout, len: usize, node: &Node) -> bool {
    !node.crowded()
        && (0..SPINS).any(|_| {
            std::hint::spin_loop();
            lookout.has_come(len)
        })
}
