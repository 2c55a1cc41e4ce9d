//! Costs of the messages themselves: their number, their queues and their network.

use std::collections::BTreeSet;

use super::{Kind, LEAST_COMMON_SHARE, LEAST_SHARE, Search, costliest, foremost};
use crate::times::{Blame, Entry, Times, seconds};
use crate::waits::Cause;
use crate::words::{self, ratio};

/// A thread's messages from one site are many and tiny from this number on, up to this mean size.
const MANY: u64 = 10_000;
const TINY: u64 = 256;
/// A queue of this length is reported whatever time it has cost, since it also costs memory.
const VERY_LONG_QUEUE: u64 = 10_000;
/// A rank that computes for fewer seconds between calls is late because of the calls.
const BACK_TO_BACK: f64 = 5e-6;

fn has_tiny_messages(entry: &Entry) -> bool {
    entry.calls.operations >= MANY && entry.calls.bytes / entry.calls.operations <= TINY
}

fn has_long_queue(entry: &Entry) -> bool {
    entry.calls.longest_queue > 0
}

/// Whether the rank that is to blame did little but make calls of the kind that `is_slow`.
fn follows_from(times: &Times, blame: &Blame, is_slow: impl Fn(&Entry) -> bool) -> bool {
    let Cause::Late { call: Some(call), .. } = blame.cause else { return false };
    let entry = &times.entries[times.index(call)];
    is_slow(entry) && entry.split.outside < (BACK_TO_BACK * entry.calls.count as f64).max(entry.split.moving)
}

impl Search<'_> {
    fn passed_on(&self, is_slow: impl Fn(&Entry) -> bool) -> f64 {
        let follows = self.unclaimed.iter().filter(|blame| follows_from(self.times, blame, &is_slow));
        follows.map(|blame| blame.seconds).sum()
    }

    pub(super) fn long_queues(&mut self) {
        let times = self.times;
        let entries = || times.entries.iter().filter(|entry| has_long_queue(entry));
        let Some(longest) = entries().map(|entry| entry.calls.longest_queue).max() else { return };
        let own: f64 = entries().map(|entry| seconds(entry.calls.queued)).sum();
        let mut cost = own + self.passed_on(has_long_queue);
        if self.share(cost) < LEAST_SHARE && longest < VERY_LONG_QUEUE {
            return;
        }
        self.unclaimed.retain(|blame| !follows_from(times, blame, has_long_queue));
        if self.queues_hold_most_messages() {
            cost += self.take_tiny_messages(0.0).unwrap_or(0.0);
        }
        let ranks = foremost(entries().map(|entry| (times.rank(entry), entry.calls.longest_queue as f64)));
        // The messages come in during any call, but the call to look at is the one that receives them.
        let place = costliest(entries().map(|entry| (entry.place, entry.calls.operations as f64 + 1.0)));
        let Some((place, _)) = place else { return };
        let (holders, site) = (words::ranks(&ranks), self.label(place));
        let what = format!("goes to a long queue of unexpected messages at {holders}, in {site}");
        let detail = format!(
            "Up to {} messages had come before their receives, and each such message is stored and copied again. Post \
             the receives earlier, or receive in the order of sending.",
            words::count(longest)
        );
        self.add(Kind::UnexpectedMessages, cost, (ranks, Some(place)), what, detail);
    }

    /// Whether the job's tiny messages are, for the most part, those that filled the queues.
    fn queues_hold_most_messages(&self) -> bool {
        let tiny = || self.times.entries.iter().filter(|entry| has_tiny_messages(entry));
        let operations = |entry: &Entry| entry.calls.operations as f64;
        // Each message counts at its sender and at its receiver.
        4.0 * tiny().filter(|entry| has_long_queue(entry)).map(operations).sum::<f64>() >= tiny().map(operations).sum()
    }

    /// Claims the cost of the tiny messages that met no long queue, if that is at least this share of the job's time.
    fn take_tiny_messages(&mut self, least_share: f64) -> Option<f64> {
        let (times, is_slow) = (self.times, |entry: &Entry| has_tiny_messages(entry) && !has_long_queue(entry));
        let own: f64 = times.entries.iter().filter(|entry| is_slow(entry)).map(|entry| entry.split.moving).sum();
        let cost = Some(own + self.passed_on(is_slow)).filter(|&cost| self.share(cost) >= least_share)?;
        self.unclaimed.retain(|blame| !follows_from(times, blame, is_slow));
        Some(cost)
    }

    pub(super) fn tiny_messages(&mut self) {
        let has_queues = self.found.iter().any(|finding| finding.kind == Kind::UnexpectedMessages);
        if has_queues && self.queues_hold_most_messages() {
            return;
        }
        let (times, Some(cost)) = (self.times, self.take_tiny_messages(LEAST_COMMON_SHARE)) else { return };
        let tiny = || times.entries.iter().filter(|entry| has_tiny_messages(entry));
        // The sender is the one that can make them fewer.
        let receives = |entry: &Entry| {
            let function = &times.places[entry.place].function;
            ["MPI_Recv", "MPI_Mrecv", "MPI_Wait", "MPI_Test"].iter().any(|start| function.starts_with(start))
        };
        let costliest_that = |receives_wanted: bool| {
            let entries = tiny().filter(|entry| receives(entry) == receives_wanted);
            costliest(entries.map(|entry| (entry.place, entry.split.moving)))
        };
        let Some((place, _)) = costliest_that(false).or_else(|| costliest_that(true)) else { return };
        let there = || tiny().filter(|entry| entry.place == place);
        let ranks = foremost(there().map(|entry| (times.rank(entry), entry.calls.operations as f64)));
        let operations: f64 = there().map(|entry| entry.calls.operations as f64).sum();
        let size = ratio(there().map(|entry| entry.calls.bytes as f64).sum(), operations);
        let (things, why) = match times.places[place].function.starts_with("MPI_File_") {
            true => {
                ("accesses to a file", "Each costs a system call, so join them with a datatype or make them collective")
            }
            false => (
                "messages",
                "A message this small costs about as much as one of a few hundred bytes, so pack them into fewer",
            ),
        };
        let what = format!("goes to many tiny {things} from {}, in {}", words::ranks(&ranks), self.label(place));
        let detail = format!(
            "There are {} of them, of {} on average. {why}.",
            words::count(operations as u64),
            words::bytes(size)
        );
        self.add(Kind::TinyMessages, cost, (ranks, Some(place)), what, detail);
    }

    pub(super) fn idle_device(&mut self) {
        let (times, all) = (self.times, &self.times.profile.ranks);
        let Some((host, device)) = all.iter().find_map(|rank| Some((&rank.host, rank.idle_device.as_ref()?))) else {
            return;
        };
        let is_slow = |entry: &Entry| all[entry.position].idle_device.is_some() && entry.calls.operations > 0;
        let entries = || times.entries.iter().filter(|entry| is_slow(entry));
        let cost = entries().map(|entry| entry.split.moving).sum::<f64>() + self.passed_on(is_slow);
        let place = costliest(entries().map(|entry| (entry.place, entry.split.moving)));
        let Some((place, _)) = place.filter(|_| self.matters(cost, LEAST_SHARE)) else { return };
        self.unclaimed.retain(|blame| !follows_from(times, blame, is_slow));
        let ranks = Vec::from_iter(BTreeSet::from_iter(entries().map(|entry| times.rank(entry))));
        let what = format!(
            "is moving data by TCP beside an idle RDMA device, at {}, most in {}",
            words::ranks(&ranks),
            self.label(place)
        );
        let detail = format!(
            "{host} has the device {device}. Unset VOLLEY_TRANSPORT and VOLLEY_TCP_ENCRYPT, and run `volley info` on \
             each node to see which library it needs."
        );
        self.add(Kind::IdleRdmaDevice, cost, (ranks, Some(place)), what, detail);
    }
}
