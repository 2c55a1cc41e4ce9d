//! The ticket lock of a window. It guards a cell, so loom fails a model in which a writer overlaps another holder, or
//! is not ordered with it.

use loom::cell::UnsafeCell;
use loom::thread;

use crate::ticket_lock::LockKind::{self, Exclusive, Shared};
use crate::ticket_lock::TicketLock;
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
        let ticket = self.lock.request(kind);
        while !self.lock.admits(ticket) {
            thread::yield_now();
        }
        let before = match kind {
            // SAFETY: loom fails the test if this races.
            Shared => self.writes.with(|writes| unsafe { *writes }),
            // SAFETY: as above.
            Exclusive => self.writes.with_mut(|writes| unsafe { writes.replace(*writes + 1) }),
        };
        self.lock.release(kind);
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

/// Otherwise the waiter would sleep, and nobody would wake it.
#[test]
fn a_request_is_admitted_or_the_release_reports_it() {
    for (held, wanted) in [(Exclusive, Exclusive), (Exclusive, Shared), (Shared, Exclusive)] {
        explore(3, move || {
            let lock = &Window::new().lock;
            assert!(lock.admits(lock.request(held)));
            let waiter = thread::spawn(move || lock.admits(lock.request(wanted)));
            assert!(lock.release(held) | waiter.join().unwrap());
        });
    }
}
