//! Graphs: one that every rank knows whole, and a distributed one of which each rank knows its own edges.
//!
//! An edge may end at the program's `nobody`, which is negative: it has a place in the buffers of a neighbourhood
//! collective, but no data.

use crate::base::error::Result;
use crate::base::leniency::{self, Bending};
use crate::error;

#[derive(Debug)]
pub struct Graph {
    /// Where each node's edges end.
    pub index: Box<[i32]>,
    pub edges: Box<[i32]>,
}

impl Graph {
    /// Checks `index`, and gives the number of edges.
    pub fn count_edges(index: &[i32]) -> Result<usize> {
        index.iter().enumerate().try_fold(0, |edges, (i, &end)| {
            let end_of_edges = usize::try_from(end).ok().filter(|&end| end >= edges);
            end_of_edges.ok_or_else(|| error!(Arg, "index[{i}] is {end}, but must be at least {edges}"))
        })
    }

    /// `edges` is as long as [`Graph::count_edges`] says.
    pub fn new(index: &[i32], edges: &[i32], nobody: i32) -> Result<Graph> {
        if let Some(i) = first_outside(edges, index.len(), nobody) {
            return Err(error!(Arg, "edges[{i}] is {}, but the graph has nodes 0 to {}", edges[i], index.len() - 1));
        }
        Ok(Graph { index: index.into(), edges: edges.into() })
    }

    pub fn neighbours(&self, rank: usize) -> &[i32] {
        let start = rank.checked_sub(1).map_or(0, |previous| self.index[previous]);
        &self.edges[start as usize..self.index[rank] as usize]
    }
}

#[derive(Debug)]
pub struct DistributedGraph {
    pub sources: Adjacency,
    pub destinations: Adjacency,
}

/// The far ends of some edges.
#[derive(Debug)]
pub struct Adjacency {
    pub ranks: Box<[i32]>,
    /// `None` in an unweighted graph.
    pub weights: Option<Box<[i32]>>,
}

/// A source, a destination and a weight.
pub type Edge = [i32; 3];

impl Adjacency {
    /// Checks the argument `name`, whose `ranks` belong to a communicator of `size`, and its `weights`.
    pub fn new(name: &str, ranks: &[i32], weights: Option<&[i32]>, size: usize, nobody: i32) -> Result<Adjacency> {
        if let Some(i) = first_outside(ranks, size, nobody) {
            return Err(error!(Rank, "{name}[{i}] is {}, but the communicator has ranks 0 to {}", ranks[i], size - 1));
        }
        if let Some((i, weight)) = weights.into_iter().flatten().enumerate().find(|(_, weight)| **weight < 0) {
            return Err(error!(Arg, "the weight of {name}[{i}] is {weight}, but must not be negative"));
        }
        Ok(Adjacency { ranks: ranks.into(), weights: weights.map(Into::into) })
    }
}

impl DistributedGraph {
    /// What `rank` keeps of `edges`, in their order.
    pub fn around(rank: usize, edges: &[Edge], weighted: bool) -> DistributedGraph {
        let side = |near: usize| {
            let field = |i: usize| edges.iter().filter(|edge| edge[near] == rank as i32).map(|edge| edge[i]).collect();
            Adjacency { ranks: field(1 - near), weights: weighted.then(|| field(2)) }
        };
        DistributedGraph { sources: side(1), destinations: side(0) }
    }

    pub fn is_weighted(&self) -> bool {
        self.sources.weights.is_some() || self.destinations.weights.is_some()
    }
}

fn first_outside(ranks: &[i32], size: usize, nobody: i32) -> Option<usize> {
    if ranks.contains(&nobody) {
        leniency::accept(Bending::NullNeighbour);
    }
    ranks.iter().position(|&rank| rank != nobody && !usize::try_from(rank).is_ok_and(|rank| rank < size))
}
