//! Which of a group's ranks share a node.

use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::job::{Job, Members, Process};
use crate::worker::pool;

#[derive(Clone)]
pub enum Layout {
    OneNode,
    /// No two ranks share a node.
    Apart,
    Nodes(Arc<Nodes>),
}

/// Nodes are numbered in the order of their lowest ranks, which lead them.
pub struct Nodes {
    node_of: Vec<u32>,
    /// All ranks, node by node, ascending within each.
    pub order: Vec<u32>,
    /// Where each node starts in `order`, and then its end.
    starts: Vec<usize>,
    pub leaders: Vec<u32>,
    /// Whether each node holds consecutive ranks.
    pub in_rank_order: bool,
    /// The most ranks on one node, and the fewest.
    pub largest: usize,
    pub smallest: usize,
}

impl Layout {
    /// Jobs form one node where all of `members` share memory. Otherwise each job's nodes count apart, since two jobs need
    /// not agree on which processes share a machine.
    pub(super) fn of_several_jobs(job: &Job, members: &Members) -> Layout {
        let peers = pool().peers();
        let place = |process: Process| {
            let foreign = peers.known(process).and_then(|peer| peers.address(peer));
            (process.job(), foreign.map_or_else(|| job.node_of(process), |address| address.node))
        };
        let mut nodes = FxHashMap::default();
        let is_beside_us = |process| {
            let (job, node) = place(process);
            *nodes.entry(job).or_insert(node) == node && peers.route(peers.peer(process)).is_local()
        };
        if members.iter().all(is_beside_us) { Layout::OneNode } else { Layout::of(members.iter().map(place)) }
    }

    /// `places` gives the node of each rank.
    pub fn of(places: impl IntoIterator<Item = impl Hash + Eq>) -> Layout {
        let (mut numbers, mut leaders) = (FxHashMap::default(), Vec::new());
        let number = |(rank, place)| {
            *numbers.entry(place).or_insert_with(|| {
                leaders.push(rank as u32);
                leaders.len() as u32 - 1
            })
        };
        let node_of: Vec<u32> = places.into_iter().enumerate().map(number).collect();
        match leaders.len() {
            1 => return Layout::OneNode,
            nodes if nodes == node_of.len() => return Layout::Apart,
            _ => {}
        }
        let mut order: Vec<u32> = (0..node_of.len() as u32).collect();
        order.sort_by_key(|&rank| node_of[rank as usize]);
        let start = |node| order.partition_point(|&rank| node_of[rank as usize] < node);
        let starts: Vec<usize> = (0..=leaders.len() as u32).map(start).collect();
        let sizes = || starts.windows(2).map(|span| span[1] - span[0]);
        let (largest, smallest, in_rank_order) =
            (sizes().max().unwrap_or(0), sizes().min().unwrap_or(0), order.is_sorted());
        Layout::Nodes(Arc::new(Nodes { in_rank_order, largest, smallest, node_of, order, starts, leaders }))
    }

    /// A number for the node of `rank`.
    pub fn node_of(&self, rank: usize) -> usize {
        match self {
            Layout::OneNode => 0,
            Layout::Apart => rank,
            Layout::Nodes(nodes) => nodes.node_of(rank),
        }
    }
}

impl Nodes {
    pub fn count(&self) -> usize {
        self.leaders.len()
    }

    pub fn ranks_on(&self, node: usize) -> &[u32] {
        &self.order[self.span(node)]
    }

    pub fn node_of(&self, rank: usize) -> usize {
        self.node_of[rank] as usize
    }

    /// How many ranks each node has, if all have equally many.
    pub fn common_size(&self) -> Option<usize> {
        (self.largest == self.smallest).then_some(self.largest)
    }

    /// Where a node's ranks are in `order`.
    pub fn span(&self, node: usize) -> std::ops::Range<usize> {
        self.starts[node]..self.starts[node + 1]
    }

    /// The ranks on the node of `rank`, and its place among them.
    pub fn around(&self, rank: usize) -> (&[u32], usize) {
        let ranks = self.ranks_on(self.node_of(rank));
        (ranks, ranks.partition_point(|&other| (other as usize) < rank))
    }
}
