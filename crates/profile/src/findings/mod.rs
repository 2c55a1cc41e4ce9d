//! Says in plain words what has cost a job its time.
//!
//! A slow rank makes others wait, whatever slows it. So the causes that lie within a rank come first, and each claims the
//! waiting that it explains. What is left is reported as waiting.

mod cores;
mod messages;
mod waiting;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::times::{Blame, Times};
use crate::words::{percent, ratio};

/// A cause that has taken a smaller share of the job's time is not reported.
const LEAST_SHARE: f64 = 0.05;
/// The same for one that most jobs have a little of.
const LEAST_COMMON_SHARE: f64 = 0.1;
/// Waits that add up to fewer seconds for each rank are what the start of any job brings.
const LEAST_SECONDS: f64 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Imbalance,
    LateSender,
    LateReceiver,
    Deadlock,
    /// For nobody in particular, as for a window's lock.
    Waiting,
    TinyMessages,
    UnexpectedMessages,
    RanksShareCores,
    ThreadsShareCores,
    IdleRdmaDevice,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: Kind,
    /// Its cost, summed over threads, and as a share of the job's time.
    pub seconds: f64,
    pub share: f64,
    /// The ranks that cause it.
    pub ranks: Vec<u32>,
    /// The call site that it costs most: an index in the report's.
    pub site: Option<usize>,
    pub headline: String,
    pub detail: String,
}

/// The costliest first. Their sites are indices in the places of `times`.
pub fn find(times: &Times) -> Vec<Finding> {
    let mut search = Search { times, unclaimed: times.blames.iter().collect(), found: Vec::new() };
    search.shared_cores();
    search.long_queues();
    search.tiny_messages();
    search.idle_device();
    search.late_ranks();
    search.other_waits();
    search.found.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
    search.found
}

struct Search<'a> {
    times: &'a Times<'a>,
    unclaimed: Vec<&'a Blame>,
    found: Vec<Finding>,
}

impl Search<'_> {
    fn share(&self, seconds: f64) -> f64 {
        ratio(seconds, self.times.job.total()).min(1.0)
    }

    /// Whether so much waiting is worth a finding.
    fn matters(&self, seconds: f64, least_share: f64) -> bool {
        self.share(seconds) >= least_share && seconds >= LEAST_SECONDS * self.times.ranks.len() as f64
    }

    fn label(&self, place: usize) -> String {
        self.times.places[place].label()
    }

    /// `what` follows "so much of the job's time".
    fn add(
        &mut self,
        kind: Kind,
        seconds: f64,
        (ranks, site): (Vec<u32>, Option<usize>),
        what: String,
        detail: String,
    ) {
        let share = self.share(seconds);
        let headline = format!("{} of the job's time {what}.", percent(share));
        self.found.push(Finding { kind, seconds, share, ranks, site, headline, detail });
    }
}

/// The sum of the costs of each key.
fn sums<K: Ord>(costs: impl IntoIterator<Item = (K, f64)>) -> BTreeMap<K, f64> {
    let mut sums = BTreeMap::new();
    costs.into_iter().for_each(|(key, cost)| *sums.entry(key).or_default() += cost);
    sums
}

/// The key with the greatest sum of costs, and that sum.
fn costliest<K: Ord>(costs: impl IntoIterator<Item = (K, f64)>) -> Option<(K, f64)> {
    sums(costs).into_iter().rev().max_by(|one, other| one.1.total_cmp(&other.1))
}

/// The ranks that have at least a quarter of the costliest one's cost, in ascending order.
fn foremost(costs: impl IntoIterator<Item = (u32, f64)>) -> Vec<u32> {
    let sums = sums(costs);
    let most = sums.values().copied().fold(0.0, f64::max);
    sums.into_iter().filter(|&(_, cost)| 4.0 * cost >= most).map(|(rank, _)| rank).collect()
}
