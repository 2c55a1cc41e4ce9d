//! Which host each rank runs on, in a job with other hosts.

use std::collections::HashMap;

use super::hosts::{self, Dialect, HostList};
use super::placement::Placement;
use crate::Result;

const MOST_RANKS: usize = 1 << 24;

#[derive(Default)]
pub struct Layout {
    hosts: Vec<String>,
    indexes: HashMap<String, usize>,
    /// By rank, an index into `hosts`.
    of_rank: Vec<usize>,
    /// The ranks on each of `hosts`.
    counts: Vec<usize>,
}

impl Layout {
    pub fn size(&self) -> usize {
        self.of_rank.len()
    }

    /// Those that have a rank.
    pub fn hosts(&self) -> &[String] {
        &self.hosts
    }

    /// The host of each rank, as an index into [`Layout::hosts`].
    pub fn by_rank(&self) -> &[usize] {
        &self.of_rank
    }

    /// Adds the next rank.
    pub fn push(&mut self, host: &str) {
        let host = &*hosts::as_others_know_it(host);
        let index = *self.indexes.entry(host.into()).or_insert(self.hosts.len());
        if index == self.hosts.len() {
            self.hosts.push(host.into());
            self.counts.push(0);
        }
        self.of_rank.push(index);
        self.counts[index] += 1;
    }

    /// Adds the ranks of a program, by default as many as there are free slots, and returns their number.
    /// `slots` has those of each entry of `list`.
    pub fn add(&mut self, list: &HostList, slots: &[usize], count: Option<usize>, how: &Placement) -> Result<usize> {
        let names = Vec::from_iter(list.names());
        let mut free = self.free_slots(&names, slots);
        let total: usize = free.iter().sum();
        let count = count.unwrap_or(if total > 0 { total } else { slots.iter().sum() });
        if self.size() + count > MOST_RANKS {
            return Err(format!("a job may have at most {MOST_RANKS} ranks").into());
        }
        if count > total && (!how.may_oversubscribe || how.has_count_per_object()) {
            return Err(format!("{count} ranks exceed the {total} slots that the hosts and the options allow").into());
        }

        // The entry of the list that each rank goes to, round by round.
        let is_open_mpi = list.dialect == Dialect::OpenMpi;
        let mut entries = Vec::with_capacity(count);
        while entries.len() < count {
            for (entry, free) in free.iter_mut().enumerate() {
                let most = if how.spread.balances { 1 } else { usize::MAX };
                let taken = most.min(*free).min(count - entries.len());
                entries.extend(std::iter::repeat_n(entry, taken));
                *free -= taken;
            }
            if free.iter().all(|&free| free == 0) {
                // Beyond the slots, Hydra goes through the list again, and Open MPI shares the rest out evenly.
                free = if is_open_mpi { vec![1; slots.len()] } else { slots.to_vec() };
            }
        }
        if how.spread.alternates() {
            let mut turns = vec![0; slots.len()];
            let turn = |entry: usize| {
                turns[entry] += 1;
                (turns[entry], entry)
            };
            let mut by_turn = Vec::from_iter(entries.into_iter().map(turn));
            by_turn.sort_unstable();
            entries = by_turn.into_iter().map(|(_, entry)| entry).collect();
        } else if is_open_mpi || how.spread.balances {
            entries.sort_unstable();
        }
        entries.into_iter().for_each(|entry| self.push(names[entry]));

        let mut limits = list.hosts().iter().filter_map(|host| Some((&host.name, host.max_slots?)));
        match limits.find(|&(name, most)| self.count_on(name) > most) {
            Some((name, most)) => Err(format!("{name} would have more ranks than its max_slots of {most}").into()),
            None => Ok(count),
        }
    }

    /// The slots that earlier programs have left in each entry.
    fn free_slots(&self, names: &[&str], slots: &[usize]) -> Vec<usize> {
        let mut used: HashMap<_, _> = names.iter().map(|&name| (name, self.count_on(name))).collect();
        let take = |(&name, &slots): (&&str, &usize)| {
            let used = used.get_mut(name).expect("every name was entered");
            let taken = slots.min(*used);
            *used -= taken;
            slots - taken
        };
        names.iter().zip(slots).map(take).collect()
    }

    fn count_on(&self, host: &str) -> usize {
        self.indexes.get(&*hosts::as_others_know_it(host)).map_or(0, |&index| self.counts[index])
    }

    /// The shortest list of hosts and counts that gives this layout when it is repeated. A host is an index.
    pub fn cycle(&self) -> Vec<(usize, usize)> {
        let ranks = &self.of_rank;
        // Only a period that ends with the first round of all hosts is worth finding.
        let last_host = ranks.iter().position(|&host| host == self.hosts.len() - 1).unwrap_or(0);
        let period = (last_host + 1..ranks.len()).find(|&rank| ranks[rank] == ranks[0]);
        let period = period.filter(|&period| ranks[period..] == ranks[..ranks.len() - period]).unwrap_or(ranks.len());
        ranks[..period].chunk_by(|one, other| one == other).map(|run| (run[0], run.len())).collect()
    }

    /// A line such as `(node1:0,1)` for each host.
    pub fn describe(&self) -> String {
        let mut ranks = vec![Vec::new(); self.hosts.len()];
        self.of_rank.iter().enumerate().for_each(|(rank, &host)| ranks[host].push(rank));
        let lines = self.hosts.iter().zip(ranks).map(|(host, ranks)| format!("({host}:{})", list(ranks)));
        lines.collect::<Vec<_>>().join("\n")
    }
}

pub fn list(ranks: impl IntoIterator<Item = usize>) -> String {
    ranks.into_iter().map(|rank| rank.to_string()).collect::<Vec<_>>().join(",")
}
