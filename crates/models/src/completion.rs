//! Completing requests against waiting for them and freeing them, and handing the poller's role on.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicBool;
use loom::thread;

use crate::bell::Bell;
use crate::sleepers::{Seat, Sleepers};
use crate::word::{Last, Word};
use crate::{explore, leak};

/// A word, and a cell that stands in for the status and the buffer.
struct Request {
    word: Word,
    result: UnsafeCell<u32>,
}

// SAFETY: that the word orders all accesses to the cell is what loom checks here.
unsafe impl Sync for Request {}

impl Request {
    fn pending() -> &'static Request {
        let request = leak(Request { word: Word::free(), result: UnsafeCell::new(0) });
        request.word.begin();
        request
    }

    fn exchange(&self, value: u32) -> u32 {
        // SAFETY: loom fails the test if this races.
        self.result.with_mut(|cell| unsafe { cell.replace(value) })
    }

    fn complete(&self) -> Last {
        self.exchange(7);
        self.word.complete(true)
    }
}

/// Sleeps on `bell` until one of `requests` is complete, and takes its result.
fn wait_any(requests: &[&Request], bell: &'static Bell) -> usize {
    loop {
        if let Some(index) = requests.iter().position(|request| request.word.is_complete()) {
            assert_eq!(requests[index].exchange(0), 7);
            return index;
        }
        let ticket = bell.arm();
        if requests.iter().all(|request| request.word.watch(bell)) {
            bell.sleep(ticket, None);
        }
    }
}

#[test]
fn a_waiter_sees_completion_and_its_result() {
    explore(4, || {
        let request = Request::pending();
        let completer = thread::spawn(|| request.complete());
        wait_any(&[request], leak(Bell::default()));
        assert_eq!(completer.join().unwrap(), Last::TheOther);
    });
}

#[test]
fn waitany_sees_both_of_two_completers() {
    explore(2, || {
        let (requests, bell) = ([Request::pending(), Request::pending()], leak(Bell::default()));
        let completers = requests.map(|request| thread::spawn(|| request.complete()));
        let first = wait_any(&requests, bell);
        wait_any(&[requests[1 - first]], bell);
        completers.into_iter().for_each(|completer| _ = completer.join().unwrap());
    });
}

#[test]
fn a_request_freed_in_flight_is_released_exactly_once() {
    explore(4, || {
        let request = Request::pending();
        let release = move |last| (last == Last::Me).then(|| (request.exchange(0), request.word.release())).is_some();
        let completer = thread::spawn(move || release(request.complete()));
        let by_owner = release(request.word.abandon());
        if request.word.is_free() {
            assert_eq!(request.exchange(1), 0);
        }
        assert_ne!(by_owner, completer.join().unwrap());
    });
}

/// Two threads wait for a frame each. Only the poller hears of frames, so the other depends on it or on taking over.
#[test]
fn a_poller_that_leaves_is_replaced() {
    explore(2, || {
        let (sleepers, bell) = (leak(Sleepers::default()), leak(Bell::default()));
        let mail = leak([(); 2].map(|()| (AtomicBool::new(false), Request::pending())));
        let wait = move |request: &'static Request| {
            let mut seat = Seat::new(sleepers, leak(Bell::default()));
            while !request.word.is_complete() {
                if seat.follow(|own| request.word.watch(own)) {
                    continue;
                }
                let ticket = bell.arm();
                request.word.watch(bell);
                mail.iter()
                    .filter(|(frame, _)| frame.swap(false, AcqRel))
                    .for_each(|(_, request)| _ = request.complete());
                if !request.word.is_complete() {
                    bell.sleep(ticket, None);
                }
            }
        };
        let waiters = mail.each_ref().map(|&(_, request)| thread::spawn(move || wait(request)));
        for ((frame, _), waiter) in mail.iter().zip(waiters) {
            frame.swap(true, Relaxed);
            bell.ring();
            waiter.join().unwrap();
        }
    });
}
