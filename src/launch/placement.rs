//! Which node each process runs on. Block and round-robin placements take constant space.
//!
//! Nodes are numbered from 0, in the order of their first processes.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::rank::Rank;

#[derive(Clone, Debug)]
pub struct Placement {
    /// Covers the first `period` processes, in order. The others repeat that pattern.
    blocks: Vec<Block>,
    period: u32,
    nodes: usize,
    neighbours: Vec<Rank>,
}

/// From the process `start` up to the next block, consecutive nodes hold `per_node` processes each.
#[derive(Clone, Debug)]
struct Block {
    start: u32,
    first_node: u32,
    per_node: u32,
}

impl Block {
    fn node_of(&self, process: u32) -> u32 {
        self.first_node + (process - self.start) / self.per_node
    }
}

impl Placement {
    /// `labels` has an entry for each process, `me` among them, and equal entries for those that share a node.
    pub fn new<Label: Eq + Hash>(me: Rank, labels: impl IntoIterator<Item = Label>) -> Placement {
        let mut numbers = FxHashMap::default();
        let mut number = |label| {
            let next = numbers.len() as u32;
            *numbers.entry(label).or_insert(next)
        };
        let nodes: Vec<u32> = labels.into_iter().map(&mut number).collect();

        let back_at_first_node = (1..nodes.len()).find(|&at| nodes[at] == 0 && nodes[at - 1] != 0);
        let period = back_at_first_node.filter(|&at| nodes.starts_with(&nodes[at..])).unwrap_or(nodes.len());
        let mut blocks: Vec<Block> = Vec::new();
        let mut start = 0;
        for run in nodes[..period].chunk_by(u32::eq) {
            let per_node = run.len() as u32;
            if !blocks.last().is_some_and(|last| last.per_node == per_node && last.node_of(start) == run[0]) {
                blocks.push(Block { start, first_node: run[0], per_node });
            }
            start += per_node;
        }

        let everyone = (0..nodes.len() as u32).map(Rank);
        let neighbours = everyone.filter(|process| nodes[process.index()] == nodes[me.index()]).collect();
        Placement { blocks, period: period as u32, nodes: numbers.len(), neighbours }
    }

    pub fn node_of(&self, process: Rank) -> u32 {
        let at = process.0 % self.period;
        self.blocks[self.blocks.partition_point(|block| block.start <= at) - 1].node_of(at)
    }

    pub fn nodes(&self) -> usize {
        self.nodes
    }

    /// The processes on this node, this one included, in ascending order.
    pub fn neighbours(&self) -> &[Rank] {
        &self.neighbours
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regular_placements_take_constant_space() {
        let blocked = Placement::new(Rank(70), (0..10_000).map(|rank| rank / 64));
        assert_eq!((blocked.blocks.len(), blocked.nodes(), blocked.node_of(Rank(9_999))), (2, 157, 156));
        assert_eq!(blocked.neighbours(), (64..128).map(Rank).collect::<Vec<_>>());
        let cyclic = Placement::new(Rank(0), (0..10_000).map(|rank| rank / 2 % 300));
        assert_eq!((cyclic.blocks.len(), cyclic.nodes(), cyclic.node_of(Rank(9_999))), (1, 300, 199));
    }

    #[test]
    fn every_placement_of_seven_processes_on_three_nodes_is_kept() {
        for code in 0..3u32.pow(7) {
            let label = |rank: u32| code / 3u32.pow(rank) % 3;
            let placement = Placement::new(Rank(2), (0..7).map(label));
            for (a, b) in (0..7).flat_map(|a| (0..7).map(move |b| (a, b))) {
                assert_eq!(placement.node_of(Rank(a)) == placement.node_of(Rank(b)), label(a) == label(b));
                assert!((placement.node_of(Rank(a)) as usize) < placement.nodes());
                assert_eq!(placement.neighbours().contains(&Rank(a)), label(a) == label(2));
            }
        }
    }
}
