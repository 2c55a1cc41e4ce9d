//! How much of a CPU the program's threads have wanted and have got, as the kernel counts it.
//!
//! The counts of a thread go when it ends, so they are read at intervals.

use std::collections::HashMap;
use std::time::Instant;

use super::records::RankRecords;
use crate::sys::cores::MASK_WORDS;
use crate::sys::threads::{self, Scheduling};

/// A thread is busy if it has been ready to run for this share of the job's time.
const BUSY: f64 = 0.35;

pub struct CpuUse {
    began: Instant,
    /// What each thread had used before that.
    earlier: HashMap<u32, Scheduling>,
    /// What each has used since. Of those that have ended, only the busy ones are kept.
    threads: HashMap<u32, Scheduling>,
    /// How long the others ran, and how long they were delayed.
    ended: (u64, u64),
}

impl CpuUse {
    pub fn start() -> CpuUse {
        CpuUse { began: Instant::now(), earlier: threads::scheduling(), threads: HashMap::new(), ended: (0, 0) }
    }

    pub fn began(&self) -> Instant {
        self.began
    }

    pub fn update(&mut self, records: &RankRecords) {
        let (alive, elapsed) = (threads::scheduling(), self.began.elapsed().as_nanos() as f64);
        let is_busy = |thread: &Scheduling| (thread.ran + thread.delayed) as f64 >= BUSY * elapsed;
        for (_, thread) in self.threads.extract_if(|id, thread| !alive.contains_key(id) && !is_busy(thread)) {
            self.ended = (self.ended.0 + thread.ran, self.ended.1 + thread.delayed);
        }
        self.threads.extend(alive.into_iter().map(|(id, now)| {
            let (ran, delayed) = self.earlier.get(&id).map_or((0, 0), |before| (before.ran, before.delayed));
            (id, Scheduling { ran: now.ran.saturating_sub(ran), delayed: now.delayed.saturating_sub(delayed), ..now })
        }));
        records.ran.set(self.ended.0 + self.threads.values().map(|thread| thread.ran).sum::<u64>());
        records.delayed.set(self.ended.1 + self.threads.values().map(|thread| thread.delayed).sum::<u64>());
        let busy = || self.threads.values().filter(|thread| is_busy(thread));
        records.busy_threads.set(busy().count() as u64);
        (0..MASK_WORDS).for_each(|at| records.cpus[at].set(busy().fold(0, |cpus, thread| cpus | thread.cpus[at])));
    }
}
