//! The trees along which the ranks of a large workspace pass data, so that it enters each part of the machine once.
//!
//! A tree's leaves are the ranks, and each *branch* joins up to [`FAN`] children. It has a *leader*, which is the leader
//! of one of them. Long data is cut into [`SHARES`], each with leaders of its own, so that many ranks do the work.
//!
//! Data that moves unchanged follows the machine: caches, then NUMA nodes, then packages. A reduction has to follow the
//! [order](Tree) that fixes its bits, so its branches are pieces of that, cut where the ranks' common resource changes.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::memory::FLAGS;
use crate::coll::tree::Tree;
use crate::node::Location;

const FAN: usize = 16;
pub const SHARES: usize = 8;

pub struct Child {
    /// Where its ranks stand in the tree's order of leaves.
    pub places: Range<usize>,
    leaders: [u16; SHARES],
}

impl Child {
    pub fn leader(&self, share: usize) -> usize {
        self.leaders[share].into()
    }
}

pub struct Branch {
    pub children: Vec<Child>,
    /// Which of them has this rank.
    pub own: usize,
}

impl Branch {
    pub fn leader(&self, share: usize) -> usize {
        self.children[share % self.children.len()].leader(share)
    }

    pub fn own_child(&self) -> &Child {
        &self.children[self.own]
    }
}

/// What one rank needs to know of a tree.
pub struct Path {
    /// The branches that have this rank, from the top down.
    pub branches: Vec<Branch>,
    /// The most branches that any rank has.
    pub height: usize,
}

type Split<'a> = &'a dyn Fn(Range<usize>) -> Vec<Range<usize>>;

impl Path {
    /// `order` has the rank at each place. `split` gives the children of a branch.
    fn new(order: &[u16], place: usize, split: Split) -> Path {
        let mut path = Path { branches: Vec::new(), height: 0 };
        path.descend(order, place, split, 0..order.len(), 0);
        path.branches.reverse();
        path
    }

    fn descend(&mut self, order: &[u16], place: usize, split: Split, places: Range<usize>, depth: usize) -> Child {
        if places.len() == 1 {
            self.height = self.height.max(depth);
            return Child { leaders: [order[places.start]; SHARES], places };
        }
        let children = split(places.clone()).into_iter().map(|part| self.descend(order, place, split, part, depth + 1));
        let children = Vec::from_iter(children);
        let branch = Branch { own: children.partition_point(|child| child.places.end <= place), children };
        let leaders = std::array::from_fn(|share| branch.leader(share) as u16);
        if places.contains(&place) {
            self.branches.push(branch);
        }
        Child { places, leaders }
    }
}

/// How many levels of the machine all these share.
fn common_levels(locations: &[Location]) -> usize {
    locations.iter().map(|location| location.common_levels(locations[0])).min().unwrap_or(0)
}

/// Cuts `places` where their `locations`, which are sorted, first differ. Too many parts are joined into fewer.
fn split_by_location(locations: &[Location], places: Range<usize>) -> Vec<Range<usize>> {
    let common = common_levels(&locations[places.clone()]);
    let starts_part = |&at: &usize| at == places.start || locations[at].common_levels(locations[at - 1]) == common;
    let starts = Vec::from_iter(places.clone().filter(starts_part).chain([places.end]));
    let parts = starts.len() - 1;
    let children = parts.div_ceil(FAN.pow((parts - 1).ilog(FAN)));
    (0..children).map(|child| starts[child * parts / children]..starts[(child + 1) * parts / children]).collect()
}

/// Divides `ranks` as the order of a reduction does, down to parts that have more of the machine in common.
fn split_by_order(locations: &[Location], ranks: Range<usize>) -> Vec<Range<usize>> {
    let (tree, common) = (Tree::new(locations.len()), common_levels(&locations[ranks.clone()]));
    let divide = |part: &Range<usize>| match part.len() > 1 && common_levels(&locations[part.clone()]) == common {
        true => vec![part.start..tree.middle(part), tree.middle(part)..part.end],
        false => vec![part.clone()],
    };
    let mut parts = vec![ranks];
    loop {
        let finer = Vec::from_iter(parts.iter().flat_map(divide));
        if finer.len() == parts.len() || finer.len() > FAN {
            return parts;
        }
        parts = finer;
    }
}

pub struct Hierarchy {
    /// The tree of the machine.
    pub nearest: Path,
    /// The rank at each of its places, and the place of each rank.
    pub order: Box<[u16]>,
    pub places: Box<[u16]>,
    /// The tree of a reduction, whose places are the ranks.
    pub reduction: Path,
    /// The ranks that read this rank's flags, or whose flags it reads. Those of the first share come first.
    neighbours: Box<[u16]>,
    of_first_share: usize,
    /// [`FLAGS`] steps after the last that has moved several shares.
    shared_until: AtomicU64,
}

impl Hierarchy {
    /// `locations` is by rank.
    pub fn new(locations: &[Location], rank: usize) -> Hierarchy {
        let ranks = Box::from_iter(0..locations.len() as u16);
        let (mut order, mut places) = (ranks.clone(), ranks.clone());
        order.sort_by_key(|&rank| locations[usize::from(rank)]);
        places.sort_by_key(|&place| order[usize::from(place)]);
        let sorted = Vec::from_iter(order.iter().map(|&rank| locations[usize::from(rank)]));
        let nearest = Path::new(&order, places[rank].into(), &|places| split_by_location(&sorted, places));
        let reduction = Path::new(&ranks, rank, &|ranks| split_by_order(locations, ranks));

        let (mut neighbours, mut of_first_share) = (Vec::new(), 0);
        for share in 0..SHARES {
            // A reduction's result goes down the machine's tree, at whose top the reduction's leader stands in.
            let handover = (reduction.branches[0].leader(share), &nearest.branches[0]);
            let branches = nearest.branches.iter().chain(&reduction.branches);
            for (leader, branch) in branches.map(|branch| (branch.leader(share), branch)).chain([handover]) {
                for child in branch.children.iter().map(|child| child.leader(share)) {
                    let other = (if leader == rank { child } else { leader }) as u16;
                    if (leader == rank) != (child == rank) && !neighbours.contains(&other) {
                        neighbours.push(other);
                    }
                }
            }
            of_first_share = if share == 0 { neighbours.len() } else { of_first_share };
        }
        let neighbours = neighbours.into();
        Hierarchy { nearest, order, places, reduction, neighbours, of_first_share, shared_until: AtomicU64::new(0) }
    }

    pub fn all_neighbours(&self) -> &[u16] {
        &self.neighbours
    }

    /// The neighbours that this rank wakes at `step`, and waits for before it reuses memory there.
    ///
    /// Those of the other shares read only steps that move several shares. By the time that such a step's flag has been
    /// reused they have all passed it, and are left out again. One that is woken late, for a step before the first such,
    /// is woken once this rank gets there, in the same call.
    pub fn neighbours(&self, step: u64) -> &[u16] {
        if step <= self.shared_until.load(Relaxed) { &self.neighbours } else { &self.neighbours[..self.of_first_share] }
    }

    /// Notes that `step` moves more shares than the first.
    pub fn note_shared(&self, step: u64) {
        self.shared_until.store(step + FLAGS as u64, Relaxed);
    }
}
