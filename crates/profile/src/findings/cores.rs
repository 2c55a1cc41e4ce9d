//! Ranks or threads that share cores.

use std::collections::{BTreeMap, BTreeSet};

use super::{Kind, LEAST_SHARE, Search, costliest};
use crate::record::{Profile, Rank};
use crate::times::{Blame, seconds};
use crate::waits::Cause;
use crate::words::{self, ratio, several};

/// Ranks of one host that have more busy threads than there are CPUs for them.
struct Crowd<'a> {
    cpus: &'a [u32],
    members: Vec<&'a Rank>,
}

impl Crowd<'_> {
    fn threads(&self) -> usize {
        self.members.iter().map(|rank| rank.busy_threads as usize).sum()
    }

    /// The share of its members' delay that they can have caused themselves. The rest is the work of other programs.
    fn own_share(&self) -> f64 {
        let sum = |time: fn(&Rank) -> u64| self.members.iter().map(|rank| time(rank) as f64).sum::<f64>();
        let left_out = self.threads() as f64 / self.cpus.len() as f64 - 1.0;
        ratio(sum(|rank| rank.ran) * left_out, sum(|rank| rank.delayed)).min(1.0)
    }
}

/// A member of a crowd.
struct Member {
    /// The part of its time that it has lost.
    lost: f64,
    /// Whether that is why it is late.
    is_slowed: bool,
}

impl Member {
    fn new(rank: &Rank, time: f64, own_share: f64) -> Member {
        let (ran, delayed) = (seconds(rank.ran), seconds(rank.delayed));
        // Threads that never call MPI have no part in the job's time, so a rank loses the share that its threads lose.
        let lost = own_share * delayed.min(time * ratio(delayed, ran + delayed));
        Member { lost, is_slowed: own_share * delayed >= ran / 2.0 && ran + delayed >= time / 2.0 }
    }
}

/// Small sets of CPUs come first, and a rank is in one crowd at most.
fn crowds(profile: &Profile) -> Vec<Crowd<'_>> {
    let mut hosts = BTreeMap::<&str, Vec<&Rank>>::new();
    let busy = profile.ranks.iter().filter(|rank| rank.busy_threads > 0 && !rank.cpus.is_empty());
    busy.for_each(|rank| hosts.entry(&rank.host).or_default().push(rank));
    let mut crowds = Vec::new();
    for mut ranks in hosts.into_values() {
        for (_, cpus) in BTreeSet::from_iter(ranks.iter().map(|&rank| (rank.cpus.len(), &rank.cpus[..]))) {
            let is_within = |rank: &&Rank| rank.cpus.iter().all(|cpu| cpus.binary_search(cpu).is_ok());
            let crowd = Crowd { cpus, members: ranks.iter().copied().filter(is_within).collect() };
            if crowd.threads() > cpus.len() {
                ranks.retain(|rank| !is_within(rank));
                crowds.push(crowd);
            }
        }
    }
    crowds
}

impl Search<'_> {
    pub(super) fn shared_cores(&mut self) {
        let (of_ranks, of_threads): (Vec<_>, Vec<_>) =
            crowds(self.times.profile).into_iter().partition(|crowd| crowd.members.len() > crowd.cpus.len());
        self.report_crowds(Kind::RanksShareCores, &of_ranks);
        self.report_crowds(Kind::ThreadsShareCores, &of_threads);
    }

    fn report_crowds(&mut self, kind: Kind, crowds: &[Crowd]) {
        let (times, Some(first)) = (self.times, crowds.first()) else { return };
        let time = |rank: &Rank| times.profile.position(rank.rank).map_or(0.0, |at| times.ranks[at].total());
        let members = BTreeMap::from_iter(crowds.iter().flat_map(|crowd| {
            let own_share = crowd.own_share();
            crowd.members.iter().map(move |rank| (rank.rank, Member::new(rank, time(rank), own_share)))
        }));
        let is_explained = |blame: &Blame| {
            let Cause::Late { rank, .. } = blame.cause else { return false };
            members.get(&rank).is_some_and(|late| late.is_slowed)
        };
        let is_member = |entry: usize| members.contains_key(&times.rank(&times.entries[entry]));
        let explained = || self.unclaimed.iter().filter(|blame| is_explained(blame));
        let passed_on: f64 = explained().filter(|blame| !is_member(blame.entry)).map(|blame| blame.seconds).sum();
        let cost = members.values().map(|member| member.lost).sum::<f64>() + passed_on;
        if !self.matters(cost, LEAST_SHARE) {
            return;
        }
        let before = (0..times.entries.len()).filter(|&entry| is_member(entry)).map(|entry| &times.entries[entry]);
        let place = costliest(before.map(|entry| (entry.place, entry.split.total()))).map(|(place, _)| place);
        self.unclaimed.retain(|blame| !is_explained(blame));

        let ranks = Vec::from_iter(members.into_keys());
        let (sharers, advice) = match kind {
            Kind::RanksShareCores => (words::ranks(&ranks), "Start fewer ranks there, or bind each to its own core."),
            _ => (
                format!("the threads of {}", words::ranks(&ranks)),
                "Start fewer threads, or give each rank more cores, as with --map-by slot:PE=COUNT.",
            ),
        };
        let cores = if first.cpus.len() == 1 { "a core" } else { "cores" };
        let site = place.map_or(String::new(), |place| format!(", on the way to {}", self.label(place)));
        let detail = format!(
            "Shared cores: on {}, {} have {} between them ({}). {advice}",
            first.members[0].host,
            several(first.threads(), "busy thread"),
            several(first.cpus.len(), "CPU"),
            words::ranks(first.cpus).replacen("rank", "CPU", 1),
        );
        self.add(kind, cost, (ranks, place), format!("is lost because {sharers} share {cores}{site}"), detail);
    }
}
