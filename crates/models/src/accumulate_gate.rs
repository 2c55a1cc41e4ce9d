//! The accumulate gate. An atomic reads a cell and a plain loop writes it, so loom fails a model in which a loop
//! overlaps another update, or is not ordered with it.

use loom::cell::UnsafeCell;
use loom::thread;

use crate::gate::{Gate, GateHandle, InFlight};
use crate::{explore, leak};

/// Whether the kernel has `membarrier`, and whether threads share a count.
const MODES: [(bool, bool); 4] = [(true, false), (true, true), (false, false), (false, true)];

struct Target {
    gate: Gate,
    counts: [InFlight; 2],
    memory: UnsafeCell<usize>,
    mode: (bool, bool),
}

impl Target {
    fn new(gate: Gate, mode: (bool, bool)) -> &'static Target {
        leak(Target { gate, counts: Default::default(), memory: UnsafeCell::new(0), mode })
    }

    fn handle(&self, process: usize) -> GateHandle<'_, std::slice::Iter<'_, InFlight>> {
        let (membarrier, concurrent) = self.mode;
        GateHandle {
            gate: &self.gate,
            user: 1,
            own: &self.counts[process],
            concurrent,
            membarrier,
            all: self.counts.iter(),
        }
    }

    /// Returns the number of loops so far.
    fn try_atomic(&self, process: usize) -> Option<usize> {
        let _guard = self.handle(process).try_atomics()?;
        // SAFETY: loom fails the test if this races.
        Some(self.memory.with(|loops| unsafe { *loops }))
    }

    fn try_loop(&self, process: usize, small: bool) -> bool {
        // SAFETY: loom fails the test if this races.
        self.handle(process).try_exclusive(small, || self.memory.with_mut(|loops| unsafe { *loops += 1 })).is_some()
    }
}

#[test]
fn a_loop_excludes_atomics() {
    for mode in MODES {
        explore(3, move || {
            let target = Target::new(Gate::default(), mode);
            let atomics = thread::spawn(move || target.try_atomic(1));
            let has_looped = target.try_loop(0, false);
            assert!(atomics.join().unwrap().is_none_or(|loops| loops == 0));
            assert!(has_looped || target.try_loop(0, false));
        });
    }
}

#[test]
fn loops_exclude_each_other() {
    explore(3, || {
        let target = Target::new(Gate::default(), MODES[0]);
        let other = thread::spawn(|| target.try_loop(1, false));
        assert!(target.try_loop(0, false) | other.join().unwrap());
    });
}

/// One thread closes the gate and is turned away. The next one does not close it again, but still has to wait.
#[test]
fn another_thread_finishes_the_closing() {
    for mode in MODES {
        explore(2, move || {
            let target = Target::new(Gate::default(), mode);
            let atomics = thread::spawn(move || target.try_atomic(1));
            let next = thread::spawn(move || target.try_loop(0, false));
            target.try_loop(0, false);
            next.join().unwrap();
            assert!(atomics.join().unwrap().is_none_or(|loops| loops == 0));
        });
    }
}

#[test]
fn threads_that_share_a_count_all_hold_off_a_loop() {
    for membarrier in [true, false] {
        explore(2, move || {
            let target = Target::new(Gate::default(), (membarrier, true));
            let atomics = [(); 2].map(|()| thread::spawn(move || target.try_atomic(1)));
            target.try_loop(0, false);
            assert!(atomics.into_iter().all(|thread| thread.join().unwrap().is_none_or(|loops| loops == 0)));
        });
    }
}

#[test]
fn the_gate_opens_after_a_loop_and_closes_again() {
    for mode in MODES {
        explore(3, move || {
            let target = Target::new(Gate::about_to_open(), mode);
            let atomics = thread::spawn(move || target.try_atomic(1));
            assert!(target.try_loop(0, true));
            target.try_loop(0, false);
            assert!(atomics.join().unwrap().is_none_or(|loops| loops == 1));
        });
    }
}
