//! The list of the threads that sleep in a wait, for whoever explains hangs.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use slab::Slab;

use crate::base::call::{self, Call};
use crate::completion::Awaited;
use crate::sys::clock;
use crate::sys::doorbell::{Doorbell, EventCount};

/// How often a sleeping wait calls the monitor.
const MONITOR_INTERVAL: Duration = Duration::from_millis(250);

pub trait SleepMonitor: Send + Sync {
    /// Called at intervals, with no lock held, by a thread that sleeps on the process's doorbell.
    fn still_asleep(&self);
    /// That thread's wait is over.
    fn awake(&self);
}

#[derive(Clone)]
pub struct Sleeper {
    pub call: Call,
    pub terms: call::Terms,
    /// The operations of which any one would end the wait, each with its context. Empty where that is not known.
    pub awaited: Vec<(u64, Awaited)>,
    pub since: Instant,
    doorbell: &'static Doorbell,
    /// Absent if the thread will wake by itself.
    count: Option<EventCount>,
}

impl Sleeper {
    /// Whether the thread has slept since it was listed, and will until somebody wakes it.
    pub fn is_undisturbed(&self) -> bool {
        self.count.is_some() && self.doorbell.armed() == self.count
    }
}

#[derive(Default)]
pub struct Sleepers {
    list: Mutex<Slab<Sleeper>>,
    monitor: OnceLock<Box<dyn SleepMonitor>>,
    /// Each wait that something other than MPI can end holds a clone.
    outside: Arc<()>,
}

impl Sleepers {
    pub fn set_monitor(&self, monitor: Box<dyn SleepMonitor>) {
        self.monitor.get_or_init(|| monitor);
    }

    /// The count of `doorbell`, if a thread sleeps on it and is yet to be woken.
    pub fn listening_to(&self, doorbell: &Doorbell) -> Option<EventCount> {
        let is_listening = |sleeper: &Sleeper| std::ptr::eq(sleeper.doorbell, doorbell) && sleeper.is_undisturbed();
        self.list.lock().iter().find(|(_, sleeper)| is_listening(sleeper))?.1.count
    }

    /// Says, until the result is dropped, that a thread waits for something other than MPI.
    pub fn wait_outside(&self) -> impl Drop + use<> {
        self.outside.clone()
    }

    pub fn any_waits_outside(&self) -> bool {
        Arc::strong_count(&self.outside) > 1
    }

    /// The threads that sleep now.
    pub fn list(&self) -> Vec<Sleeper> {
        self.list.lock().iter().map(|(_, sleeper)| sleeper.clone()).collect()
    }
}

/// A thread's place in the list, for one sleep.
pub struct Listing<'a>(&'a Sleepers, usize);

impl Drop for Listing<'_> {
    fn drop(&mut self) {
        self.0.list.lock().remove(self.1);
    }
}

/// A wait that has slept at least once.
pub struct LongWait<'a> {
    sleepers: &'a Sleepers,
    since: Instant,
    last_monitored: Option<Instant>,
}

impl<'a> LongWait<'a> {
    pub fn new(sleepers: &'a Sleepers) -> Self {
        LongWait { sleepers, since: clock::now(), last_monitored: None }
    }

    pub fn list(
        &self,
        awaited: Vec<(u64, Awaited)>,
        doorbell: &'static Doorbell,
        count: Option<EventCount>,
    ) -> Listing<'a> {
        let sleeper =
            Sleeper { call: call::whole(), terms: call::terms(), awaited, since: self.since, doorbell, count };
        Listing(self.sleepers, self.sleepers.list.lock().insert(sleeper))
    }

    /// Sleeps until the process's `doorbell` is woken, or for `limit` at most.
    pub fn sleep(
        &mut self,
        awaited: Vec<(u64, Awaited)>,
        doorbell: &'static Doorbell,
        count: EventCount,
        limit: Option<Duration>,
    ) {
        let _listing = self.list(awaited, doorbell, Some(count).filter(|_| limit.is_none()));
        loop {
            if clock::now() - self.last_monitored.unwrap_or(self.since) >= MONITOR_INTERVAL {
                self.last_monitored = Some(clock::now());
                self.sleepers.monitor.get().inspect(|monitor| monitor.still_asleep());
            }
            doorbell.sleep(count, Some(limit.unwrap_or(MONITOR_INTERVAL)));
            if limit.is_some() || doorbell.armed() != Some(count) {
                return;
            }
        }
    }
}

impl Drop for LongWait<'_> {
    fn drop(&mut self) {
        self.sleepers.monitor.get().filter(|_| self.last_monitored.is_some()).inspect(|monitor| monitor.awake());
    }
}
