//! A register of the threads that sleep in a wait, for whoever explains hangs.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use slab::Slab;

use crate::call::{self, Call};
use crate::completion::Awaited;
use crate::sys::bell::{Bell, Ticket};

/// How often a sleeping wait calls the observer.
const INTERVAL: Duration = Duration::from_millis(250);

pub trait Observer: Send + Sync {
    /// Called at intervals, with no lock held, by a thread that sleeps on the process's bell.
    fn observe(&self);
    /// That thread's wait is over.
    fn withdraw(&self);
}

#[derive(Clone)]
pub struct Sleeper {
    pub call: Call,
    pub terms: call::Terms,
    /// The operations of which any one would end the wait, each with its context. Empty where that is not known.
    pub awaited: Vec<(u64, Awaited)>,
    pub since: Instant,
    bell: &'static Bell,
    /// Absent if the thread will wake by itself.
    ticket: Option<Ticket>,
}

impl Sleeper {
    /// Whether the thread has slept since it was entered, and will until its bell rings.
    pub fn is_undisturbed(&self) -> bool {
        self.ticket.is_some() && self.bell.armed() == self.ticket
    }
}

#[derive(Default)]
pub struct Register {
    pub sleepers: Mutex<Slab<Sleeper>>,
    pub observer: OnceLock<Box<dyn Observer>>,
}

/// A thread's entry in the register, for one sleep.
pub struct Entry<'a>(&'a Register, usize);

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        self.0.sleepers.lock().remove(self.1);
    }
}

/// What one wait keeps from its first sleep on.
pub struct Vigil<'a> {
    register: &'a Register,
    since: Instant,
    observed: Option<Instant>,
}

impl<'a> Vigil<'a> {
    pub fn new(register: &'a Register) -> Self {
        Vigil { register, since: Instant::now(), observed: None }
    }

    pub fn enter(&self, awaited: Vec<(u64, Awaited)>, bell: &'static Bell, ticket: Option<Ticket>) -> Entry<'a> {
        let sleeper = Sleeper { call: call::whole(), terms: call::terms(), awaited, since: self.since, bell, ticket };
        Entry(self.register, self.register.sleepers.lock().insert(sleeper))
    }

    /// Sleeps until the process's `bell` rings, or for a `nap` at most.
    pub fn sleep(&mut self, awaited: Vec<(u64, Awaited)>, bell: &'static Bell, ticket: Ticket, nap: Option<Duration>) {
        let _entry = self.enter(awaited, bell, Some(ticket).filter(|_| nap.is_none()));
        loop {
            if self.observed.unwrap_or(self.since).elapsed() >= INTERVAL {
                self.observed = Some(Instant::now());
                self.register.observer.get().inspect(|observer| observer.observe());
            }
            bell.sleep(ticket, Some(nap.unwrap_or(INTERVAL)));
            if nap.is_some() || bell.armed() != Some(ticket) {
                return;
            }
        }
    }
}

impl Drop for Vigil<'_> {
    fn drop(&mut self) {
        self.register.observer.get().filter(|_| self.observed.is_some()).inspect(|observer| observer.withdraw());
    }
}
