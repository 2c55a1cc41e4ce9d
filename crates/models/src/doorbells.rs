//! Sleeping and waking on one doorbell.

use std::sync::atomic::Ordering::Relaxed;

use loom::sync::atomic::AtomicBool;
use loom::thread;

use crate::doorbell::Doorbell;
use crate::{explore, leak};

fn sleep_until(doorbell: &Doorbell, flag: &AtomicBool) {
    loop {
        let count = doorbell.arm();
        if flag.load(Relaxed) {
            return;
        }
        doorbell.sleep(count, None);
    }
}

/// `membarrier` has no model, so this is the mode in which the waker fences.
#[test]
fn a_sleeper_never_misses_a_store() {
    explore(4, || {
        let (doorbell, flag) = (leak(Doorbell::default()), leak(AtomicBool::new(false)));
        doorbell.require_fence();
        let waker = thread::spawn(|| {
            flag.store(true, Relaxed);
            doorbell.notify();
        });
        sleep_until(doorbell, flag);
        waker.join().unwrap();
    });
}

#[test]
fn arming_again_does_not_hide_a_wake_up_from_another_sleeper() {
    explore(2, || {
        let (doorbell, flag) = (leak(Doorbell::default()), leak(AtomicBool::new(false)));
        let others = [
            thread::spawn(|| _ = doorbell.arm()),
            thread::spawn(|| {
                flag.store(true, Relaxed);
                doorbell.wake();
            }),
        ];
        sleep_until(doorbell, flag);
        others.into_iter().for_each(|other| other.join().unwrap());
    });
}
