//! Operations of many steps that go on in the background, such as nonblocking collectives.
//!
//! A task is a future. It is polled only after it has been woken, so a sweep costs nothing for those that wait. It is
//! polled outside every lock, by whichever thread sweeps, so it may run user code.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Context, Poll};

use parking_lot::Mutex;

use crate::base::error::Result;
use crate::completion::{Cause, Pending, Status, Waiter};
use crate::sys::doorbell::Doorbell;
use crate::transport::Activity;

type Task = (Pin<Box<dyn Future<Output = Result<Status>> + Send>>, Pending);

enum State {
    Vacant,
    Waiting(Task),
    /// It is in the ready queue.
    Ready(Task),
    Running {
        woken: bool,
    },
}

/// Slots are reused but never freed, so that their waiters need no reference count.
struct Slot {
    state: State,
    waiter: &'static Waiter,
}

#[derive(Default)]
struct Table {
    slots: Vec<Slot>,
    vacant: Vec<usize>,
    ready: VecDeque<usize>,
    running: usize,
}

pub struct Tasks {
    table: Mutex<Table>,
    /// How many tasks are ready or running, for a sweep to read without the lock.
    runnable: AtomicUsize,
    doorbell: &'static Doorbell,
}

impl Tasks {
    /// `doorbell` is that of the process's waits.
    pub fn new(doorbell: &'static Doorbell) -> Arc<Self> {
        Arc::new(Tasks { table: Mutex::default(), runnable: AtomicUsize::new(0), doorbell })
    }

    #[inline(always)]
    fn with_table<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        let mut table = self.table.lock();
        let result = change(&mut table);
        self.runnable.store(table.ready.len() + table.running, Release);
        result
    }

    /// Takes the task's first steps. Returns whether it goes on.
    pub fn start(self: &Arc<Self>, task: Task) -> bool {
        let (index, waiter) = self.with_table(|table| {
            let index = table.vacant.pop().unwrap_or_else(|| {
                let (tasks, index) = (self.clone(), table.slots.len());
                table
                    .slots
                    .push(Slot { state: State::Vacant, waiter: Waiter::new(move |cause| tasks.wake(index, cause)) });
                index
            });
            table.begin_running(index);
            (index, table.slots[index].waiter)
        });
        !self.run(index, waiter, task)
    }

    fn wake(&self, index: usize, cause: Cause) {
        self.with_table(|table| match std::mem::replace(&mut table.slots[index].state, State::Vacant) {
            State::Waiting(task) => table.make_ready(index, task),
            State::Running { .. } => table.slots[index].state = State::Running { woken: true },
            unchanged => table.slots[index].state = unchanged,
        });
        if cause == Cause::Event {
            self.doorbell.notify();
        }
    }

    pub fn wake_all(&self) {
        (0..self.with_table(|table| table.slots.len())).for_each(|index| self.wake(index, Cause::Event));
    }

    pub fn is_empty(&self) -> bool {
        self.with_table(|table| table.vacant.len() == table.slots.len())
    }

    /// Polls each task that is ready now.
    #[inline]
    pub fn poll(&self) -> Activity {
        match self.runnable.load(Acquire) {
            0 => Activity::Idle,
            runnable => self.poll_ready(runnable),
        }
    }

    fn poll_ready(&self, most: usize) -> Activity {
        let mut activity = Activity::Idle;
        for _ in 0..most {
            let next = self.with_table(|table| {
                // A task that another thread is polling may have missed the event for which we were woken.
                if table.running > 0 {
                    activity |= Activity::Stalled;
                }
                let index = table.ready.pop_front()?;
                let State::Ready(task) = table.begin_running(index) else { unreachable!("it is in the ready queue") };
                Some((index, table.slots[index].waiter, task))
            });
            let Some((index, waiter, task)) = next else { break };
            if self.run(index, waiter, task) {
                activity = Activity::Moved;
            }
        }
        activity
    }

    /// Polls a running task, and returns whether it has finished.
    fn run(&self, index: usize, waiter: &'static Waiter, (mut future, pending): Task) -> bool {
        let Poll::Ready(result) = future.as_mut().poll(&mut Context::from_waker(&waiter.waker())) else {
            self.with_table(|table| match table.end_running(index) {
                true => table.make_ready(index, (future, pending)),
                false => table.slots[index].state = State::Waiting((future, pending)),
            });
            return false;
        };
        drop(future);
        self.with_table(|table| {
            table.end_running(index);
            table.vacant.push(index);
        });
        pending.complete(result);
        true
    }
}

impl Table {
    fn make_ready(&mut self, index: usize, task: Task) {
        self.slots[index].state = State::Ready(task);
        self.ready.push_back(index);
    }

    /// Returns the slot's former state.
    fn begin_running(&mut self, index: usize) -> State {
        self.running += 1;
        std::mem::replace(&mut self.slots[index].state, State::Running { woken: false })
    }

    /// Returns whether the task was woken while it ran.
    fn end_running(&mut self, index: usize) -> bool {
        self.running -= 1;
        matches!(std::mem::replace(&mut self.slots[index].state, State::Vacant), State::Running { woken: true })
    }
}
