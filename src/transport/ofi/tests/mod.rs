//! Random traffic between ports on a simulated provider, with the modes of each real one.
//!
//! The provider sits behind libfabric's own tables of functions (`tables`), so all of the transport runs, `unsafe`
//! included. It is as strict and as unhelpful as its modes allow (`provider`), and `traffic` checks what comes through.

mod provider;
mod tables;
mod traffic;

use ofi_sys::{FI_MR_ALLOCATED, FI_MR_ENDPOINT, FI_MR_PROV_KEY, FI_MR_VIRT_ADDR};
use provider::{Modes, WaitObject};
use traffic::Job;

use crate::testing::fuzz;
use crate::transport::frame::Activity;

/// Queues and the longest message are far smaller than the real ones, so that short tests reach their ends.
const VERBS: Modes = Modes {
    provider: "verbs;ofi_rxm",
    mr_mode: FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR,
    key_bytes: 4,
    context_bytes: 0,
    longest_injection: 16 << 10,
    longest_message: 1 << 20,
    most_parts: 4,
    queue_size: 128,
    keeps_order: true,
    wait_object: WaitObject::Descriptor,
    has_rma: true,
};
const EFA: Modes = Modes { provider: "efa", longest_injection: 4096, wait_object: WaitObject::Refused, ..VERBS };
const CXI: Modes = Modes {
    provider: "cxi",
    mr_mode: FI_MR_ALLOCATED | FI_MR_ENDPOINT,
    longest_injection: 192,
    longest_message: 100_000,
    most_parts: 1,
    queue_size: 8,
    ..VERBS
};
const CXI_WITH_ITS_KEYS: Modes = Modes { mr_mode: CXI.mr_mode | FI_MR_PROV_KEY, key_bytes: 8, ..CXI };
const PSM3: Modes = Modes {
    provider: "psm3",
    mr_mode: 0,
    key_bytes: 8,
    context_bytes: 32,
    longest_injection: 64,
    longest_message: 100_000,
    wait_object: WaitObject::Forbidden,
    ..VERBS
};
const OPX: Modes =
    Modes { provider: "opx", context_bytes: 64, longest_injection: 16, most_parts: 1, keeps_order: false, ..PSM3 };
const MEAGRE: Modes = Modes { provider: "other", longest_message: 5000, queue_size: 2, has_rma: false, ..OPX };
const ALL: [Modes; 7] =
    [VERBS, EFA, CXI, CXI_WITH_ITS_KEYS, PSM3, OPX, Modes { wait_object: EFA.wait_object, ..MEAGRE }];

#[test]
fn fuzz_traffic_in_the_modes_of_each_provider() {
    for modes in ALL {
        fuzz::run(2, |rng| {
            let mut job = Job::start(modes, rng.fork());
            (0..150).for_each(|_| job.act());
            job.finish();
        });
    }
}

#[test]
fn fuzz_the_death_of_a_peer_ends_all_that_waits_for_it() {
    for modes in ALL {
        fuzz::run(2, |rng| {
            let mut job = Job::start(modes, rng.fork());
            (0..rng.usize(20..80)).for_each(|_| job.act());
            job.kill_last();
            (0..40).for_each(|_| job.act());
            job.finish();
        });
    }
}

#[test]
fn a_stopped_peer_gets_one_window_of_frames_and_holds_up_no_other() {
    for modes in [VERBS, OPX] {
        let mut job = Job::start(modes, fuzz::Rng::with_seed(1));
        job.stopped = Some(1);
        // Enough for the frames' numbers to wrap.
        (0..if modes.keeps_order { 1000 } else { 66_000 }).for_each(|_| job.send(0, 1, 8));
        job.send(0, 2, 8);
        job.settle();
        assert_eq!([1, 2].map(|to| job.undelivered(0, to) > 0), [true, false]);
        assert_eq!(provider::with(|fabric| fabric.arrivals(1)), 256);
        job.stopped = None;
        job.finish();
    }
}

#[test]
fn a_port_sleeps_for_long_only_on_a_descriptor_that_is_sure_to_wake_it() {
    let activities = [VERBS, EFA, CXI, PSM3, OPX].map(|modes| {
        let mut job = Job::start(modes, fuzz::Rng::with_seed(1));
        job.settle();
        let activity = job.arm(0);
        job.finish();
        activity
    });
    assert_eq!(activities.map(|activity| activity == Activity::Idle), [true, false, false, false, false]);
}
