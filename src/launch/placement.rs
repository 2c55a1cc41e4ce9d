//! Where the job's processes run, as one of them sees it.

use super::node_map::NodeMap;
use super::rank::Rank;

#[derive(Clone, Debug)]
pub struct Placement {
    map: NodeMap,
    neighbours: Box<[Rank]>,
}

impl Placement {
    /// `labels` has an entry for each process, `me` among them, and equal entries for those that share a node.
    pub fn new(me: Rank, labels: impl IntoIterator<Item = usize>) -> Placement {
        Placement::from_map(me, NodeMap::new(labels.into_iter().map(|label| label as u32).collect()))
    }

    pub(super) fn from_map(me: Rank, map: NodeMap) -> Placement {
        let neighbours = map.ranks_on(map.node_of(me)).collect();
        Placement { map, neighbours }
    }

    /// Nodes are numbered from 0, in the order of their first processes.
    pub fn node_of(&self, process: Rank) -> u32 {
        self.map.node_of(process)
    }

    pub fn nodes(&self) -> usize {
        self.map.nodes()
    }

    /// The lowest rank on `node`, which is below [`nodes`](Self::nodes).
    pub fn first_on(&self, node: u32) -> Rank {
        self.map.ranks_on(node).next().expect("every node has a process")
    }

    /// The processes on this node, this one included, in ascending order.
    pub fn neighbours(&self) -> &[Rank] {
        &self.neighbours
    }
}
