//! Decides which simulated process runs next, and advances the time.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;

use crate::base::per_process::simulated::{CURRENT, Statics};
use crate::sys::coroutine::{Coroutine, Futex, Suspension, TIME};
use crate::testing::heap::{self, Usage};
use crate::transport::simulated::Fabric;

/// No correct job leaves all its processes asleep for so long. Waits wake by themselves a little later.
const DEADLOCK: Duration = Duration::from_millis(200);
const TIME_LIMIT: Duration = Duration::from_secs(20);

pub struct Process {
    /// `None` once it has ended.
    coroutine: Option<Coroutine>,
    statics: &'static Statics,
    /// When it runs next, unless its futex is woken earlier.
    due: Duration,
    futex: Option<Futex>,
    pub heap: Usage,
}

impl Process {
    pub fn new(body: impl FnOnce() + 'static) -> Process {
        let (coroutine, statics) = (Some(Coroutine::new(body)), Box::leak(Box::default()));
        Process { coroutine, statics, due: Duration::ZERO, futex: None, heap: Usage::default() }
    }
}

pub struct Scheduler<'a> {
    pub processes: Vec<Process>,
    /// So many consecutive processes share a node, and so can wake each other.
    per_node: usize,
    fabric: &'a Mutex<Fabric>,
    rng: Rng,
    pub now: Duration,
    agenda: BTreeSet<(Duration, usize)>,
    /// How often a process has run.
    pub turns: u64,
}

impl<'a> Scheduler<'a> {
    pub fn new(processes: Vec<Process>, per_node: usize, fabric: &'a Mutex<Fabric>, rng: Rng) -> Self {
        let agenda = (0..processes.len()).map(|rank| (Duration::ZERO, rank)).collect();
        Scheduler { processes, per_node, fabric, rng, now: Duration::ZERO, agenda, turns: 0 }
    }

    /// Runs until all processes have ended. One for which `is_dead` holds when it suspends never runs again.
    pub fn run(&mut self, is_dead: impl Fn(usize) -> bool) {
        while let Some(&(due, rank)) = self.agenda.first() {
            let next = self.fabric.lock().next_time().map_or(due, |event| event.min(due));
            let waiting = || Vec::from_iter(self.agenda.iter().map(|&(_, rank)| rank).take(20));
            assert!(next < self.now + DEADLOCK && next < TIME_LIMIT, "the job hangs, in ranks {:?}", waiting());
            self.now = self.now.max(next);
            TIME.set(Some(self.now));
            self.fabric.lock().advance(self.now);
            if due <= self.now {
                self.agenda.remove(&(due, rank));
                self.resume(rank, &is_dead);
                let first = rank - rank % self.per_node;
                (first..self.processes.len().min(first + self.per_node)).for_each(|rank| self.notice_wake_up(rank));
            }
            let woken = std::mem::take(&mut self.fabric.lock().woken);
            woken.into_iter().for_each(|process| self.notice_wake_up(process.rank() as usize));
        }
    }

    fn resume(&mut self, rank: usize, is_dead: impl Fn(usize) -> bool) {
        let Process { coroutine, statics, heap, futex, .. } = &mut self.processes[rank];
        (*futex, self.turns) = (None, self.turns + 1);
        CURRENT.set(Some(statics));
        let suspension = heap::charge(heap, || coroutine.as_mut()?.resume());
        CURRENT.set(None);
        let pause = match suspension.filter(|_| !is_dead(rank)) {
            None => return *coroutine = None,
            Some(Suspension::Yield) => self.pause(),
            Some(Suspension::Sleep { futex: word, limit }) => {
                *futex = Some(word);
                limit.unwrap_or(TIME_LIMIT)
            }
        };
        self.schedule(rank, pause);
    }

    /// How long a process that could run waits for a core.
    fn pause(&mut self) -> Duration {
        let most = [10, 400][self.rng.usize(..2)];
        Duration::from_nanos(self.rng.u64(1..most * 1000))
    }

    fn notice_wake_up(&mut self, rank: usize) {
        if self.processes[rank].futex.take_if(|futex| futex.has_changed()).is_some() {
            self.agenda.remove(&(self.processes[rank].due, rank));
            let pause = self.pause();
            self.schedule(rank, pause);
        }
    }

    fn schedule(&mut self, rank: usize, pause: Duration) {
        self.processes[rank].due = self.now + pause;
        self.agenda.insert((self.now + pause, rank));
    }
}
