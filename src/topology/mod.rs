//! Virtual topologies: the arrangement of a communicator's ranks as a grid or a graph.
//!
//! This is arithmetic only; `comm` attaches a topology to a communicator. Ranks are never reordered. A topology has
//! been checked when it is made, so every rank that it names exists, unless it is negative.

mod cartesian;
mod dims;
mod graph;

pub use cartesian::Cartesian;
pub use dims::fill_dims;
pub use graph::{Adjacency, DistributedGraph, Edge, Graph};

/// A topology as one of its ranks sees it.
#[derive(Debug)]
pub struct Topology {
    pub shape: Shape,
    pub neighbours: Neighbours,
}

#[derive(Debug)]
pub enum Shape {
    Cartesian(Cartesian),
    Graph(Graph),
    DistributedGraph(DistributedGraph),
}

/// The partners of a neighbourhood collective, in the order of its buffers. `None` is `MPI_PROC_NULL`.
#[derive(Debug)]
pub struct Neighbours {
    pub sources: Box<[Option<usize>]>,
    pub destinations: Box<[Option<usize>]>,
    /// The lists hold a pair for each dimension, and what one rank sends down, another receives from above.
    pub cartesian: bool,
}

impl Topology {
    pub fn new(shape: Shape, rank: usize) -> Topology {
        let listed = |ranks: &[i32]| ranks.iter().map(|&rank| usize::try_from(rank).ok()).collect::<Box<[_]>>();
        let both_ways = |ranks: Box<[_]>| (ranks.clone(), ranks);
        let (sources, destinations) = match &shape {
            Shape::Cartesian(grid) => both_ways(grid.neighbours(rank).collect()),
            Shape::Graph(graph) => both_ways(listed(graph.neighbours(rank))),
            Shape::DistributedGraph(graph) => (listed(&graph.sources.ranks), listed(&graph.destinations.ranks)),
        };
        let cartesian = matches!(shape, Shape::Cartesian(_));
        Topology { shape, neighbours: Neighbours { sources, destinations, cartesian } }
    }
}
