//! The ticket lock of a window. It guards a cell, so loom fails a model in which a writer overlaps another holder, or
//! is not ordered with it.

use loom::cell::UnsafeCell;
use loom::thread;

use crate::ticket_lock::LockKind::{self, Exclusive, Shared};
use crate::ticket_lock::{Ticket, TicketLock, Waiter};
use crate::{explore, leak};

struct Window {
    lock: TicketLock,
    writes: UnsafeCell<usize>,
}

impl Window {
    /// The lock has been used once. Loom orders `SeqCst` loads only with `SeqCst` stores, and a first value is none.
    fn new() -> &'static Window {
        let window = leak(Window { lock: TicketLock::default(), writes: UnsafeCell::new(0) });
        window.epoch(Shared);
        window
    }

    /// Returns the number of writes before it.
    fn epoch(&self, kind: LockKind) -> usize {
        self.epoch_of(self.lock.request(kind))
    }

    fn epoch_of(&self, ticket: Ticket) -> usize {
        while !self.lock.try_enter(ticket) {
            thread::yield_now();
        }
        let before = match ticket.kind {
            // SAFETY: loom fails the test if this races.
            Shared => self.writes.with(|writes| unsafe { *writes }),
            // SAFETY: as above.
            Exclusive => self.writes.with_mut(|writes| unsafe { writes.replace(*writes + 1) }),
        };
        self.lock.release(ticket.kind);
        before
    }
}

#[test]
fn writers_exclude_each_other() {
    explore(3, || {
        let window = Window::new();
        let other = thread::spawn(|| window.epoch(Exclusive));
        assert_eq!(window.epoch(Exclusive) + other.join().unwrap(), 1);
    });
}

#[test]
fn a_writer_and_readers_exclude_each_other() {
    explore(3, || {
        let window = Window::new();
        let reader = thread::spawn(|| [(); 2].map(|()| window.epoch(Shared)));
        assert_eq!(window.epoch(Exclusive), 0);
        assert!(reader.join().unwrap().is_sorted());
    });
}

#[test]
fn a_writer_and_an_overtaking_reader_exclude_each_other() {
    explore(3, || {
        let window = Window::new();
        let reader = thread::spawn(|| [(); 2].map(|()| window.epoch_of(window.lock.overtake())));
        assert_eq!([(); 2].map(|()| window.epoch(Exclusive)), [0, 1]);
        assert!(reader.join().unwrap().is_sorted());
    });
}

/// Otherwise the waiter would sleep, and nobody would wake it. Another thread of its process may be waiting already.
#[test]
fn a_request_is_admitted_or_the_release_wakes_it() {
    for (held, wanted) in [(Exclusive, Exclusive), (Exclusive, Shared), (Shared, Exclusive)] {
        for is_second_thread in [false, true] {
            explore(3, move || {
                let (lock, waiter) = (&Window::new().lock, leak(Waiter::default()));
                let first = lock.request(held);
                waiter.while_waiting(1, first, || assert!(lock.try_enter(first)));
                let request = move || {
                    let releaser =
                        thread::spawn(move || lock.release(held).is_some_and(|release| waiter.is_due(0, release)));
                    let ticket = lock.request(wanted);
                    waiter.while_waiting(0, ticket, || assert!(lock.admits(ticket) | releaser.join().unwrap()));
                };
                if is_second_thread { waiter.while_waiting(1, first, request) } else { request() }
            });
        }
    }
}
