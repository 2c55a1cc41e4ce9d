//! Completing requests against waiting for them and freeing them, and handing the poller's role on.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8};
use loom::thread;

use crate::doorbell::Doorbell;
use crate::poller::{Candidate, Election};
use crate::state::{Ordered, State};
use crate::sync::Mutex;
use crate::waiter::Waiter;
use crate::{explore, leak};

const RESULT: u32 = 7;

/// A record's state, and a cell that stands in for the status and the buffer.
#[derive(Default)]
struct Request {
    phase: AtomicU8,
    waiter: AtomicPtr<Waiter>,
    result: UnsafeCell<u32>,
    /// The lock of the request's worker, if it has one.
    worker: Option<Mutex<()>>,
}

// SAFETY: that the state orders all accesses to the cell is what loom checks here.
unsafe impl Sync for Request {}

impl Request {
    fn pending(ordered: Ordered) -> &'static Request {
        let request = leak(Request { worker: (ordered == Ordered::ByLock).then(Mutex::default), ..Request::default() });
        request.state().begin();
        request
    }

    fn state(&self) -> State<'_> {
        State { phase: &self.phase, waiter: &self.waiter }
    }

    fn exchange(&self, value: u32) -> u32 {
        // SAFETY: loom fails the test if this races.
        self.result.with_mut(|cell| unsafe { cell.replace(value) })
    }

    fn in_order<T>(&self, step: impl FnOnce(Ordered) -> T) -> T {
        let guard = self.worker.as_ref().map(Mutex::lock);
        step(if guard.is_some() { Ordered::ByLock } else { Ordered::ByFence })
    }

    fn complete(&self) {
        self.exchange(RESULT);
        self.in_order(|ordered| self.state().complete(ordered));
    }

    fn watch(&self, waiter: &'static Waiter) -> bool {
        self.in_order(|ordered| self.state().watch(waiter, ordered))
    }

    /// Takes the result of a complete request, and frees the record.
    fn finish(&self) {
        assert_eq!(self.exchange(0), RESULT);
        self.state().release();
    }
}

/// A doorbell, and the waiter that wakes it.
fn sleeper() -> (&'static Doorbell, &'static Waiter) {
    let doorbell = leak(Doorbell::default());
    (doorbell, Waiter::new(|_| doorbell.wake()))
}

/// Sleeps until one of `requests` is complete, and finishes it.
fn wait_any(requests: &[&Request], (doorbell, waiter): (&Doorbell, &'static Waiter)) -> usize {
    loop {
        if let Some(index) = requests.iter().position(|request| request.state().is_complete()) {
            requests[index].finish();
            return index;
        }
        let count = doorbell.arm();
        if requests.iter().all(|request| request.watch(waiter)) {
            doorbell.sleep(count, None);
        }
    }
}

#[test]
fn a_waiter_sees_completion_and_its_result() {
    for ordered in [Ordered::ByFence, Ordered::ByLock] {
        explore(4, move || {
            let (request, sleeper) = (Request::pending(ordered), sleeper());
            let completer = thread::spawn(|| request.complete());
            wait_any(&[request], sleeper);
            completer.join().unwrap();
        });
    }
}

#[test]
fn waitany_sees_both_of_two_completers() {
    explore(2, || {
        let (requests, sleeper) = ([Ordered::ByFence; 2].map(Request::pending), sleeper());
        let completers = requests.map(|request| thread::spawn(|| request.complete()));
        let first = wait_any(&requests, sleeper);
        wait_any(&[requests[1 - first]], sleeper);
        completers.into_iter().for_each(|completer| completer.join().unwrap());
    });
}

/// The completer, the owner that lets go, and the pool that looks for a free record are three threads.
#[test]
fn a_request_freed_in_flight_is_reused_only_when_both_sides_are_done() {
    explore(3, || {
        let request = Request::pending(Ordered::ByFence);
        let completer = thread::spawn(|| request.complete());
        let owner = thread::spawn(|| match request.state().is_complete() {
            true => request.finish(),
            false => request.state().abandon(),
        });
        let reuse = || {
            if request.state().is_reclaimable() {
                request.finish();
            }
            request.state().is_free().then(|| {
                assert_eq!(request.exchange(1), 0);
                request.state().begin();
            })
        };
        let early = reuse();
        [completer, owner].into_iter().for_each(|side| side.join().unwrap());
        assert_ne!(early, reuse(), "the record is reused exactly once");
    });
}

/// Two threads wait for a frame each. Only the poller hears of frames, so the other depends on it or on taking over.
#[test]
fn a_poller_that_leaves_is_replaced() {
    explore(2, || {
        let (election, (doorbell, waiter)) = (leak(Election::default()), sleeper());
        let frames = leak([(); 2].map(|()| (AtomicBool::new(false), Request::pending(Ordered::ByFence))));
        let wait = move |request: &'static Request| {
            let (own_doorbell, own_waiter) = sleeper();
            let mut candidate = Candidate::new(election, own_doorbell);
            while !request.state().is_complete() {
                if candidate.follow(|| request.watch(own_waiter)) {
                    continue;
                }
                let count = doorbell.arm();
                let arrived = frames.iter().filter(|(frame, _)| frame.swap(false, AcqRel));
                arrived.for_each(|(_, request)| request.complete());
                if request.watch(waiter) {
                    doorbell.sleep(count, None);
                }
            }
        };
        let threads = frames.each_ref().map(|&(_, request)| thread::spawn(move || wait(request)));
        for ((frame, _), thread) in frames.iter().zip(threads) {
            frame.swap(true, Relaxed);
            doorbell.wake();
            thread.join().unwrap();
        }
    });
}
