//! The one loop in which every blocking call waits, and its single step for calls that only test.

use std::cell::Cell;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use super::patience::{Pace, Patience, give_way};
use super::sleepers::Seat;
use super::vigil::Vigil;
use super::{Home, Pool, pool};
use crate::completion::{Awaited, threaded};
use crate::sys::bell::Bell;
use crate::transport::{Activity, WORKERS};

/// A wait leaves other threads' workers alone for this many of its own steps.
const STEPS_PER_SWEEP: u32 = 32;

/// What a wait waits for.
pub trait Goal {
    /// Whether only the completion of requests can reach it, so that its thread may sleep through all other events.
    const BY_REQUESTS: bool = false;

    fn reached(&mut self) -> bool;

    /// Has the goal's requests ring `bell`. Returns whether the goal is still to be reached.
    fn watch(&mut self, _bell: &'static Bell) -> bool {
        true
    }

    /// The operations of which any one would reach the goal, each with its context, if that is all that would.
    fn awaited(&self) -> Vec<(u64, Awaited)> {
        Vec::new()
    }
}

/// A condition that an arriving frame or a ring of the process's bell makes true.
impl<F: FnMut() -> bool> Goal for F {
    #[inline(always)]
    fn reached(&mut self) -> bool {
        self()
    }
}

/// A thread's own bell. It returns to a store when the thread ends, and is never freed: a request may still name it.
struct OwnBell(&'static Bell);

static SPARE_BELLS: Mutex<Vec<&'static Bell>> = Mutex::new(Vec::new());

impl Drop for OwnBell {
    fn drop(&mut self) {
        SPARE_BELLS.lock().push(self.0);
    }
}

thread_local! {
    static OWN_BELL: OwnBell = OwnBell(SPARE_BELLS.lock().pop().unwrap_or_else(|| Box::leak(Box::<CachePadded<Bell>>::default())));
    /// The steps of all this thread's waits and tests, since each alone may be too short to reach a sweep.
    static STEPS: Cell<u32> = const { Cell::new(0) };
}

impl Pool {
    /// Progresses everything, and the workers of `home` most often, until `goal` is reached.
    #[inline]
    pub fn wait<G: Goal>(&self, home: Home, goal: &mut G) {
        let (mut patience, mut bed) = (Patience::default(), None);
        while !goal.reached() {
            let everywhere = self.sweep_is_due();
            let mut activity = self.progress_at(if everywhere { Home::EVERYWHERE } else { home });
            if activity != Activity::Moved {
                match patience.next(self.node) {
                    Pace::Spin => std::hint::spin_loop(),
                    Pace::Yield if goal.reached() => return,
                    Pace::Yield => give_way(),
                    Pace::Sleep if self.node.was_stirred() => activity = Activity::Moved,
                    Pace::Sleep => match self.sleep(goal, &mut bed, &mut patience) {
                        Some(last) => activity = last,
                        None => return,
                    },
                }
            }
            if activity == Activity::Moved {
                patience = Patience::default();
            }
        }
    }

    /// Counts a step.
    #[inline]
    fn sweep_is_due(&self) -> bool {
        STEPS.set(STEPS.get().wrapping_add(1));
        STEPS.get().is_multiple_of(STEPS_PER_SWEEP) || self.node.crowded()
    }

    /// Whether a worker has work that no frame will prompt. Polling tasks or a goal can leave some after a sweep.
    fn has_work(&self) -> bool {
        let mut active = (1..WORKERS).filter(|worker| self.node.active_workers() & 1 << worker != 0);
        active.any(|worker| self.try_lock(worker).is_none_or(|endpoint| endpoint.has_work()))
    }

    /// Sleeps once, unless a last look finds something to do. `None` if that look reached the goal.
    #[cold]
    fn sleep<'a, G: Goal>(
        &'a self,
        goal: &mut G,
        bed: &mut Option<(Vigil<'a>, Option<Seat<'a>>)>,
        patience: &mut Patience,
    ) -> Option<Activity> {
        let (vigil, seat) = bed.get_or_insert_with(|| (Vigil::new(&self.register), None));
        let mut _entry = None;
        let watch = |bell: &'static Bell| {
            let pending = goal.watch(bell);
            _entry = pending.then(|| vigil.enter(goal.awaited(), bell, bell.armed()));
            pending
        };
        if G::BY_REQUESTS
            && threaded()
            // A thread that is already ending has no bell, and listens to the process's.
            && let Ok(own) = OWN_BELL.try_with(|own| own.0)
            && seat.get_or_insert_with(|| Seat::new(&self.sleepers, own)).follow(watch)
        {
            return Some(Activity::Idle);
        }
        let bell = self.node.bell();
        let (ticket, certain) = self.node.arm();
        goal.watch(bell);
        let mut activity = self.sweep();
        if goal.reached() {
            return None;
        }
        activity |= self.watch_other_nodes();
        if activity != Activity::Moved {
            let unprompted = activity == Activity::Stalled || !certain || self.has_work();
            vigil.sleep(goal.awaited(), bell, ticket, unprompted.then(|| patience.nap()));
        }
        Some(activity)
    }

    /// The progress of a call that does not block. A program that loops on such calls is waiting, so it too moves
    /// every worker, and gives way to others that need the core.
    pub fn test(&self, home: Home) {
        if !threaded() {
            if self.sweep() != Activity::Moved && self.node.crowded() {
                std::thread::yield_now();
            }
            return;
        }
        let rare = self.sweep_is_due();
        if self.progress_at(if rare { Home::EVERYWHERE } else { home }) != Activity::Moved && rare {
            std::thread::yield_now();
        }
    }
}

/// Runs `future` to its end on this thread. The requests that it awaits progress their own workers.
#[inline]
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    let mut output = None;
    pool().wait(Home::default(), &mut || {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            output = Some(value);
        }
        output.is_some()
    });
    output.expect("a wait ends only when its goal is reached")
}
