//! Sleeping and waking on one bell.

use std::sync::atomic::Ordering::Relaxed;

use loom::sync::atomic::AtomicBool;
use loom::thread;

use crate::bell::Bell;
use crate::{explore, leak};

fn sleep_until(bell: &Bell, flag: &AtomicBool) {
    loop {
        let ticket = bell.arm();
        if flag.load(Relaxed) {
            return;
        }
        bell.sleep(ticket, None);
    }
}

/// `membarrier` has no model, so this is the mode in which the waker fences.
#[test]
fn a_sleeper_never_misses_a_store() {
    explore(4, || {
        let (bell, flag) = (leak(Bell::default()), leak(AtomicBool::new(false)));
        bell.require_fence();
        let waker = thread::spawn(|| {
            flag.store(true, Relaxed);
            bell.tap();
        });
        sleep_until(bell, flag);
        waker.join().unwrap();
    });
}

#[test]
fn arming_again_does_not_hide_a_ring_from_another_sleeper() {
    explore(2, || {
        let (bell, flag) = (leak(Bell::default()), leak(AtomicBool::new(false)));
        let others = [
            thread::spawn(|| _ = bell.arm()),
            thread::spawn(|| {
                flag.store(true, Relaxed);
                bell.ring();
            }),
        ];
        sleep_until(bell, flag);
        others.into_iter().for_each(|other| other.join().unwrap());
    });
}
