//! Waiting for ranks that are late, and waiting that has no such rank.

use std::collections::BTreeMap;

use super::{Kind, LEAST_COMMON_SHARE, LEAST_SHARE, Search, costliest, foremost};
use crate::record::State;
use crate::times::{Blame, Split};
use crate::waits::Cause;
use crate::words::{self, percent, ratio};

/// Waiting is said to be in one place if this share of it is, and otherwise "most" of it.
const NEARLY_ALL: f64 = 0.9;

/// How the names of calls begin that nobody can be waiting for.
const LOCAL: [&str; 9] = [
    "MPI_Cart_",
    "MPI_Comm_get_",
    "MPI_Comm_rank",
    "MPI_Comm_size",
    "MPI_Comm_test_",
    "MPI_Get_",
    "MPI_Group_",
    "MPI_Info_",
    "MPI_Type_",
];

fn total(blames: &[&Blame]) -> f64 {
    blames.iter().map(|blame| blame.seconds).sum()
}

/// Such as `Rank 3` for `rank 3`.
fn capitalized(text: &str) -> String {
    text[..1].to_uppercase() + &text[1..]
}

impl Search<'_> {
    /// The place with most of this waiting, and the words for it.
    fn main_place(&self, blames: &[&Blame]) -> Option<(usize, String)> {
        let (place, cost) = costliest(blames.iter().map(|one| (self.times.entries[one.entry].place, one.seconds)))?;
        let most = if cost < NEARLY_ALL * total(blames) { "most " } else { "" };
        Some((place, format!("{most}in {}", self.label(place))))
    }

    /// Late ranks share a finding if they keep others waiting in the same place, and for similar times.
    pub(super) fn late_ranks(&mut self) {
        let mut by_rank = BTreeMap::<u32, Vec<&Blame>>::new();
        for &blame in &self.unclaimed {
            // A thread that waits for its own rank is idle by design, as a listener is until it is told to end.
            if let Cause::Late { rank, .. } = blame.cause
                && rank != self.times.rank(&self.times.entries[blame.entry])
            {
                by_rank.entry(rank).or_default().push(blame);
            }
        }
        let mut by_place = BTreeMap::<usize, Vec<(u32, f64)>>::new();
        for (&rank, blames) in &by_rank {
            let place = self.main_place(blames).map(|(place, _)| place);
            place.into_iter().for_each(|place| by_place.entry(place).or_default().push((rank, total(blames))));
        }
        for mut rest in by_place.into_values() {
            while !rest.is_empty() {
                let ranks = foremost(rest.iter().copied());
                rest.retain(|(rank, _)| ranks.binary_search(rank).is_err());
                let blames = Vec::from_iter(ranks.iter().flat_map(|rank| &by_rank[rank]).copied());
                self.report_late(ranks, &blames);
            }
        }
    }

    fn report_late(&mut self, ranks: Vec<u32>, blames: &[&Blame]) {
        let (times, cost) = (self.times, total(blames));
        let take_turns = ranks.len() > 1 && 4 * ranks.len() > 3 * times.ranks.len();
        let least = if take_turns { 2.0 * LEAST_COMMON_SHARE } else { LEAST_SHARE };
        let Some((place, whereabouts)) = self.main_place(blames).filter(|_| self.matters(cost, least)) else { return };
        let there = blames.iter().filter(|blame| times.entries[blame.entry].place == place);
        let (kind, name) = match costliest(there.map(|blame| (blame.state, blame.seconds))) {
            Some((State::AwaitsSender, _)) => (Kind::LateSender, "A late sender"),
            Some((State::AwaitsReceiver, _)) => (Kind::LateReceiver, "A late receiver"),
            _ => (Kind::Imbalance, "Imbalance"),
        };
        let late = words::ranks(&ranks);
        let sentences = [
            if take_turns {
                Some("no rank is always late, but each in turn.".into())
            } else {
                self.lateness(&ranks, cost)
            },
            self.destination(blames, place),
            self.chain(&ranks, blames),
        ];
        let mut sentences = sentences.into_iter().flatten();
        let first = sentences.next().unwrap_or_else(|| format!("the profile has no record of {late}."));
        let detail = sentences.fold(format!("{name}: {first}"), |text, next| format!("{text} {}", capitalized(&next)));
        self.add(kind, cost, (ranks, Some(place)), format!("is waiting for {late}, {whereabouts}"), detail);
    }

    /// What the late ranks do more of than the others, if that explains much of the `waiting`.
    fn lateness(&self, ranks: &[u32], waiting: f64) -> Option<String> {
        let (all, splits) = (&self.times.profile.ranks, &self.times.ranks);
        let mean = |of_late: bool| {
            let chosen = (0..all.len()).filter(|&at| ranks.binary_search(&all[at].rank).is_ok() == of_late);
            let chosen = Vec::from_iter(chosen.map(|position| splits[position]));
            let sum: Split = chosen.iter().copied().sum();
            (!chosen.is_empty()).then(|| [sum.outside, sum.moving].map(|time| time / chosen.len() as f64))
        };
        let (late, others) = (mean(true)?, mean(false).unwrap_or_default());
        let part = usize::from(late[1] - others[1] > late[0] - others[0]);
        if 4.0 * (late[part] - others[part]) * ((all.len() * ranks.len()) as f64) < waiting {
            return Some(format!(
                "there is no more work at {} than elsewhere, but it comes at other times.",
                words::ranks(ranks)
            ));
        }
        let (verb, each) = if ranks.len() == 1 { ("spends", "") } else { ("spend", " each") };
        let (time, activity) = (words::seconds(late[part]), ["outside MPI", "moving data"][part]);
        let comparison = mean(false).map(|_| format!(", and the others {} on average", words::seconds(others[part])));
        Some(format!("{} {verb} {time}{each} {activity}{}.", words::ranks(ranks), comparison.unwrap_or_default()))
    }

    /// The call that the late ranks were on their way to, unless it is the one that the others wait in.
    fn destination(&self, blames: &[&Blame], waited_in: usize) -> Option<String> {
        let (place, cost) = costliest(blames.iter().filter_map(|blame| {
            let Cause::Late { call, .. } = blame.cause else { return None };
            let entry = &self.times.entries[self.times.index(call?)];
            let function = &self.times.places[entry.place].function;
            // A main thread often only waits for the others to end.
            let is_idle = function == "MPI_Finalize" && self.times.profile.ranks[entry.position].threads.len() > 1;
            (!is_idle && !LOCAL.iter().any(|start| function.starts_with(start))).then_some((entry.place, blame.seconds))
        }))?;
        (place != waited_in && 2.0 * cost > total(blames)).then(|| format!("the late call is {}.", self.label(place)))
    }

    fn chain(&self, ranks: &[u32], blames: &[&Blame]) -> Option<String> {
        let is_indirect = |blame: &&&Blame| matches!(blame.cause, Cause::Late { is_indirect: true, .. });
        let share = ratio(blames.iter().filter(is_indirect).map(|blame| blame.seconds).sum(), total(blames));
        let chains = ranks.iter().filter_map(|rank| Some((rank, self.times.chains.get(rank)?)));
        let (late, (steps, start)) = chains.max_by_key(|(_, (steps, _))| *steps).filter(|_| share >= 0.1)?;
        let skipped = (*steps as usize > start.len()).then(|| "...".to_string());
        let path = Vec::from_iter(start.iter().map(u32::to_string).chain(skipped).chain([late.to_string()]));
        Some(format!("{} of the waiting passes through other ranks, as in {}.", percent(share), path.join(" -> ")))
    }

    pub(super) fn other_waits(&mut self) {
        let kinds = [
            (Cause::Deadlock, Kind::Deadlock, "for each other", "They were still waiting when the job was stopped."),
            (Cause::Unknown, Kind::Waiting, "for no known rank", "It may be for a window, a file, or another job."),
        ];
        for (cause, kind, whom, detail) in kinds {
            let blames = Vec::from_iter(self.unclaimed.iter().copied().filter(|blame| blame.cause == cause));
            let (times, cost) = (self.times, total(&blames));
            if let Some((place, whereabouts)) = self.main_place(&blames).filter(|_| self.matters(cost, LEAST_SHARE)) {
                let ranks = foremost(blames.iter().map(|one| (times.rank(&times.entries[one.entry]), one.seconds)));
                let what = format!("is {} waiting {whom}, {whereabouts}", words::ranks(&ranks));
                self.add(kind, cost, (ranks, Some(place)), what, detail.into());
            }
        }
    }
}
