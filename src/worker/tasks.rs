//! Operations of many steps that go on in the background, such as nonblocking collectives.
//!
//! A task is a future. It is polled outside every lock, by whichever thread sweeps, so it may run user code.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use crate::completion::{Pending, Status};
use crate::error::Result;
use crate::transport::Activity;

type Work = Pin<Box<dyn Future<Output = Result<Status>> + Send>>;

#[derive(Default)]
pub struct Tasks {
    waiting: Mutex<VecDeque<(Work, Pending)>>,
    /// Those waiting and those that some thread is polling.
    unfinished: AtomicUsize,
}

impl Tasks {
    /// Takes the task's first steps. Returns whether it goes on.
    pub fn start(&self, work: Work, pending: Pending) -> bool {
        self.unfinished.fetch_add(1, Release);
        !self.step(work, pending)
    }

    /// Polls each task once.
    #[inline]
    pub fn poll(&self) -> Activity {
        match self.unfinished.load(Acquire) {
            0 => Activity::Idle,
            unfinished => self.poll_each(unfinished),
        }
    }

    fn poll_each(&self, unfinished: usize) -> Activity {
        let mut activity = Activity::Idle;
        for _ in 0..unfinished {
            let next = self.waiting.try_lock().and_then(|mut waiting| {
                // A task that another thread holds may have missed the event for which we were woken.
                if waiting.len() < self.unfinished.load(Acquire) {
                    activity |= Activity::Stalled;
                }
                waiting.pop_front()
            });
            let Some((work, pending)) = next else { return activity.max(Activity::Stalled) };
            if self.step(work, pending) {
                activity = Activity::Moved;
            }
        }
        activity
    }

    /// Returns whether the task has finished.
    fn step(&self, mut work: Work, pending: Pending) -> bool {
        let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(Waker::noop())) else {
            self.waiting.lock().push_back((work, pending));
            return false;
        };
        drop(work);
        self.unfinished.fetch_sub(1, Release);
        pending.complete(result);
        true
    }
}
