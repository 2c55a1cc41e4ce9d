//! A worker's lock. It guards a cell, so loom fails a model in which two holders overlap or are not ordered.

use loom::cell::UnsafeCell;
use loom::thread::{self, JoinHandle};

use crate::lock::{Guard, Lock};
use crate::sync::set_thread_id;
use crate::{explore, leak};

type Counter = Lock<UnsafeCell<usize>>;

const FIRST: usize = 10;
const SECOND: usize = 20;
const THIRD: usize = 30;

/// A counter at 0 whose bias is this thread's, which gets the id [`FIRST`].
fn biased_counter(streak: usize) -> &'static Counter {
    set_thread_id(FIRST);
    let counter = leak(Lock::new(UnsafeCell::new(0), Some(streak)));
    drop(counter.lock());
    counter
}

fn spawn<T: 'static>(id: usize, work: impl FnOnce() -> T + 'static) -> JoinHandle<T> {
    thread::spawn(move || {
        set_thread_id(id);
        work()
    })
}

/// Returns the value from before.
fn increment(guard: Guard<UnsafeCell<usize>>) -> usize {
    // SAFETY: loom fails the test if this races.
    guard.with_mut(|count| unsafe { count.replace(*count + 1) })
}

/// Returns how many of the attempts succeeded.
fn try_increment(counter: &Counter, attempts: usize) -> usize {
    (0..attempts).filter_map(|_| counter.try_lock().map(increment)).count()
}

#[test]
fn without_a_bias_it_is_a_spin_lock() {
    explore(3, || {
        set_thread_id(FIRST);
        let counter = leak(Lock::new(UnsafeCell::new(0), None));
        let other = spawn(SECOND, || increment(counter.lock()));
        assert_eq!(increment(counter.lock()) + other.join().unwrap(), 1);
    });
}

#[test]
fn the_owner_and_a_taker_exclude_each_other() {
    explore(3, || {
        let counter = biased_counter(100);
        let taker = spawn(SECOND, || {
            assert!(counter.is_biased_to_another());
            increment(counter.lock())
        });
        assert_eq!(increment(counter.lock()) + increment(counter.lock()) + taker.join().unwrap(), 1 + 2);
    });
}

/// One taker revokes the bias and gives up. It is left to the next to wait for the owner.
#[test]
fn an_owner_keeps_others_out_after_its_bias_is_revoked() {
    explore(3, || {
        let counter = biased_counter(100);
        let guard = counter.lock();
        assert_eq!(spawn(SECOND, || try_increment(counter, 2)).join().unwrap(), 0);
        let next = spawn(THIRD, || increment(counter.lock()));
        assert_eq!(increment(guard), 0);
        assert_eq!(next.join().unwrap(), 1);
    });
}

#[test]
fn two_takers_both_find_the_owner_inside() {
    explore(3, || {
        let counter = biased_counter(100);
        let _guard = counter.lock();
        let takers = [SECOND, THIRD].map(|id| spawn(id, || try_increment(counter, 1)));
        assert_eq!(takers.map(|taker| taker.join().unwrap()), [0, 0]);
    });
}

#[test]
fn the_bias_moves_to_a_thread_with_a_streak_and_back() {
    explore(2, || {
        let counter = biased_counter(0);
        spawn(SECOND, || [(); 2].map(|()| increment(counter.lock()))).join().unwrap();
        assert!(counter.is_biased_to_another());
        let second = spawn(SECOND, || try_increment(counter, 2));
        let total = 2 + try_increment(counter, 3) + second.join().unwrap();
        assert_eq!(increment(counter.lock()), total);
    });
}

/// The first thread may stall anywhere on its way in, while the bias moves on to the second. That one tries to enter
/// again while it is inside, as any third thread might.
#[test]
fn a_late_former_owner_neither_enters_nor_lets_another_in() {
    explore(3, || {
        let counter = biased_counter(0);
        let second = spawn(SECOND, || {
            drop(counter.try_lock());
            let guard = counter.try_lock()?;
            assert!(counter.try_lock().is_none());
            Some(increment(guard))
        });
        let total = try_increment(counter, 1) + usize::from(second.join().unwrap().is_some());
        assert_eq!(increment(counter.lock()), total);
    });
}

/// The C library reuses a thread's control block, and so its id, only after the thread has ended.
#[test]
fn a_thread_may_inherit_the_bias_with_the_id() {
    explore(3, || {
        set_thread_id(FIRST);
        let counter = leak(Lock::new(UnsafeCell::new(0), Some(100)));
        spawn(SECOND, || increment(counter.lock())).join().unwrap();
        let heir = spawn(SECOND, || increment(counter.lock()));
        assert_eq!(increment(counter.lock()) + heir.join().unwrap(), 1 + 2);
    });
}

#[test]
fn a_holder_cannot_enter_again() {
    explore(1, || {
        let counter = biased_counter(100);
        for _as_owner_and_then_as_taker in 0..2 {
            let _guard = counter.lock();
            assert_eq!(try_increment(counter, 2), 0);
        }
        assert_eq!(try_increment(counter, 1), 1);
    });
}
