//! Communicators that have a topology: making them, and asking for it. Processes keep their ranks.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Comm;
use crate::base::error::{Error, Result};
use crate::coll::{to_bytes, to_words};
use crate::error;
use crate::topology::{Cartesian, DistributedGraph, Edge, Graph, Neighbours, Shape, Topology};

impl Comm {
    /// A communicator of the first `size` ranks, arranged as `shape`.
    pub fn arrange(&self, shape: Shape, size: usize) -> Result<Option<Comm>> {
        self.require_intra()?;
        let group = if size == self.size() { self.group.clone() } else { Arc::new(self.group.subgroup(0..size)) };
        Ok(self.child(self.team().new_context()?, group, None).map(|comm| comm.shaped(shape)))
    }

    /// The slice of this grid that keeps the dimensions that `remain` and holds this process.
    pub fn slice(&self, remain: &[bool]) -> Result<Option<Comm>> {
        let (slice, origin) = self.cartesian()?.slice(self.rank(), remain);
        Ok(self.split(Some(origin as u64), 0)?.map(|comm| comm.shaped(Shape::Cartesian(slice))))
    }

    /// Sends each of `edges` to both of its ends, and gives those that the processes sent here, in their order.
    pub fn distribute(&self, edges: impl Iterator<Item = Edge>, weighted: bool) -> Result<DistributedGraph> {
        self.require_intra()?;
        let mut outgoing = BTreeMap::<u64, Vec<u8>>::new();
        for edge @ [source, destination, _] in edges {
            let ends = [source].into_iter().chain((destination != source).then_some(destination));
            for end in ends.filter_map(|end| u64::try_from(end).ok()) {
                let fields = [self.rank() as i32].into_iter().chain(edge);
                outgoing.entry(end).or_default().extend(to_bytes(fields.map(|field| field as u64)));
            }
        }
        let mut fields: Vec<i32> = to_words(&self.team().send_sparsely(outgoing)?).map(|field| field as i32).collect();
        let incoming = fields.as_chunks_mut::<4>().0;
        incoming.sort_by_key(|&[sender, ..]| sender);
        Ok(DistributedGraph::around(
            self.rank(),
            &Vec::from_iter(incoming.iter().map(|&[_, edge @ ..]| edge)),
            weighted,
        ))
    }

    fn shaped(self, shape: Shape) -> Comm {
        Comm { topology: Some(Arc::new(Topology::new(shape, self.rank()))), ..self }
    }

    pub fn shape(&self) -> Option<&Shape> {
        self.topology.as_ref().map(|topology| &topology.shape)
    }

    pub fn neighbours(&self) -> Result<&Neighbours> {
        self.topology.as_ref().map(|topology| &topology.neighbours).ok_or_else(|| self.lacks("a"))
    }

    pub fn cartesian(&self) -> Result<&Cartesian> {
        if let Some(Shape::Cartesian(grid)) = self.shape() { Ok(grid) } else { Err(self.lacks("a Cartesian")) }
    }

    pub fn graph(&self) -> Result<&Graph> {
        if let Some(Shape::Graph(graph)) = self.shape() { Ok(graph) } else { Err(self.lacks("a graph")) }
    }

    pub fn distributed_graph(&self) -> Result<&DistributedGraph> {
        match self.shape() {
            Some(Shape::DistributedGraph(graph)) => Ok(graph),
            _ => Err(self.lacks("a distributed graph")),
        }
    }

    #[cold]
    fn lacks(&self, kind: &str) -> Error {
        error!(Topology, "{self} must have {kind} topology, but does not")
    }
}
