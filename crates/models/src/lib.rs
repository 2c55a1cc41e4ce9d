//! The library's own lock-free files, compiled over loom's atomics and run in every order and with every stale read
//! that the memory model allows. A lost wake-up shows as a deadlock.

#![cfg(test)]
#![allow(dead_code, reason = "the models use only a part of each file")]

#[path = "../../../src/transport/shm/claim.rs"]
mod claim;
#[path = "../../../src/sys/doorbell.rs"]
mod doorbell;
#[path = "../../../src/coll/shared/flags.rs"]
mod flags;
#[path = "../../../src/rma/gate.rs"]
mod gate;
#[path = "../../../src/worker/lock.rs"]
mod lock;
#[path = "../../../src/worker/poller.rs"]
mod poller;
#[path = "../../../src/transport/shm/ring.rs"]
mod ring;
#[path = "../../../src/completion/state.rs"]
mod state;
#[path = "../../../src/rma/lock.rs"]
mod ticket_lock;
#[path = "../../../src/completion/waiter.rs"]
mod waiter;

mod accumulate_gate;
mod biased_lock;
mod completion;
mod doorbells;
mod queues;
mod shared_copy;
mod sync;
mod window_lock;
mod workspace;

/// The paths by which those files know each other.
mod sys {
    pub(crate) use crate::{doorbell, sync};
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// Explores the schedules of `model` with up to `preemptions` forced switches.
fn explore(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(model);
}
