//! Which node each process runs on. Block and round-robin placements take constant space, in memory and encoded.
//!
//! Nodes are numbered from 0, in the order of their first processes.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::rank::Rank;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeMap {
    /// Covers the first `period` processes, in order. The others repeat that pattern.
    blocks: Box<[Block]>,
    period: u32,
    size: u32,
    nodes: u32,
}

/// From the process `start` up to the next block, consecutive nodes hold `per_node` processes each.
#[derive(Clone, Debug, PartialEq, Eq)]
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

impl NodeMap {
    /// `labels` has an entry for each process, of which there is at least one. Those that share a node have equal ones.
    pub fn new(mut labels: Vec<u32>) -> NodeMap {
        let nodes = renumber(&mut labels);
        let back_at_first_node = (1..labels.len()).find(|&at| labels[at] == 0 && labels[at - 1] != 0);
        let period = back_at_first_node.filter(|&at| labels.starts_with(&labels[at..])).unwrap_or(labels.len());
        let (mut blocks, mut start) = (Vec::<Block>::new(), 0);
        for run in labels[..period].chunk_by(u32::eq) {
            let per_node = run.len() as u32;
            if !blocks.last().is_some_and(|last| last.per_node == per_node && last.node_of(start) == run[0]) {
                blocks.push(Block { start, first_node: run[0], per_node });
            }
            start += per_node;
        }
        NodeMap { blocks: blocks.into(), period: period as u32, size: labels.len() as u32, nodes }
    }

    /// How many processes there are.
    pub fn size(&self) -> usize {
        self.size as usize
    }

    pub fn nodes(&self) -> usize {
        self.nodes as usize
    }

    pub fn node_of(&self, process: Rank) -> u32 {
        let at = process.0 % self.period;
        self.blocks[self.blocks.partition_point(|block| block.start <= at) - 1].node_of(at)
    }

    /// The processes on `node`, in ascending order.
    pub fn ranks_on(&self, node: u32) -> impl Iterator<Item = Rank> {
        let in_period = move |offset: u32| {
            self.extents().filter(move |(_, nodes)| nodes.contains(&node)).flat_map(move |(block, _)| {
                let first = offset + block.start + (node - block.first_node) * block.per_node;
                first..self.size.min(first + block.per_node)
            })
        };
        (0..self.size).step_by(self.period as usize).flat_map(in_period).map(Rank)
    }

    /// Each block, and the nodes that it has.
    fn extents(&self) -> impl Iterator<Item = (&Block, Range<u32>)> {
        self.blocks.iter().enumerate().map(|(index, block)| {
            let end = self.blocks.get(index + 1).map_or(self.period, |next| next.start);
            (block, block.first_node..block.node_of(end))
        })
    }

    /// The size, and for each block twice its processes per node. That is all for a block of just the next node, so
    /// unevenly filled nodes take a byte or two each. Any other block adds 1, and then its first node and their count.
    pub fn encode(&self) -> Vec<u8> {
        let (mut bytes, mut next_node) = (Vec::new(), 0);
        write_number(&mut bytes, self.size);
        for (block, nodes) in self.extents() {
            let is_plain = nodes == (next_node..next_node + 1);
            write_number(&mut bytes, 2 * block.per_node + u32::from(!is_plain));
            if !is_plain {
                write_number(&mut bytes, nodes.start);
                write_number(&mut bytes, nodes.end - nodes.start);
            }
            next_node = next_node.max(nodes.end);
        }
        bytes
    }

    pub fn decode(mut bytes: &[u8]) -> Option<NodeMap> {
        let size = read_number(&mut bytes).filter(|&size| size <= i32::MAX as u32)?;
        let (mut blocks, mut period, mut nodes) = (Vec::new(), 0u32, 0);
        while !bytes.is_empty() {
            let head = read_number(&mut bytes)?;
            let (first_node, count) =
                if head % 2 == 0 { (nodes, 1) } else { (read_number(&mut bytes)?, read_number(&mut bytes)?) };
            let processes = count.checked_mul(head / 2)?;
            if processes == 0 || processes > size - period || first_node > nodes {
                return None;
            }
            blocks.push(Block { start: period, first_node, per_node: head / 2 });
            (period, nodes) = (period + processes, nodes.max(first_node + count));
        }
        (period > 0).then(|| NodeMap { blocks: blocks.into(), period, size, nodes })
    }
}

/// Replaces the labels by numbers that count up from 0 as they first occur, and returns how many differ.
fn renumber(labels: &mut [u32]) -> u32 {
    // Launchers usually number them so themselves, and for as long as they do no table is needed.
    let (mut in_order, mut others) = (0, FxHashMap::default());
    for label in labels {
        if *label == in_order && others.is_empty() {
            in_order += 1;
        } else if *label >= in_order {
            let next = in_order + others.len() as u32;
            *label = *others.entry(*label).or_insert(next);
        }
    }
    in_order + others.len() as u32
}

/// LEB128: seven bits a byte, the lowest first. The high bit says that more follow.
fn write_number(bytes: &mut Vec<u8>, mut number: u32) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn read_number(bytes: &mut &[u8]) -> Option<u32> {
    let mut number = 0u64;
    for shift in [0, 7, 14, 21, 28] {
        let (&byte, rest) = bytes.split_first()?;
        (*bytes, number) = (rest, number | u64::from(byte & 0x7f) << shift);
        if byte < 0x80 {
            return number.try_into().ok();
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::fuzz;

    #[test]
    fn regular_placements_take_constant_space() {
        let blocked = NodeMap::new((0..10_000).map(|rank| rank / 64).collect());
        assert_eq!((blocked.blocks.len(), blocked.nodes(), blocked.node_of(Rank(9_999))), (2, 157, 156));
        assert!(blocked.ranks_on(1).eq((64..128).map(Rank)));
        let cyclic = NodeMap::new((0..10_000).map(|rank| rank / 2 % 300).collect());
        assert_eq!((cyclic.blocks.len(), cyclic.nodes(), cyclic.node_of(Rank(9_999))), (1, 300, 199));
        assert_eq!([blocked, cyclic].map(|map| map.encode().len()), [8, 6]);
    }

    #[test]
    fn every_placement_of_seven_processes_on_three_nodes_is_kept() {
        for code in 0..3u32.pow(7) {
            let label = |rank: u32| code / 3u32.pow(rank) % 3;
            let map = NodeMap::new((0..7).map(label).collect());
            assert_eq!(NodeMap::decode(&map.encode()).as_ref(), Some(&map));
            for rank in 0..7 {
                let beside = (0..7).filter(|&other| label(other) == label(rank));
                assert!(map.ranks_on(map.node_of(Rank(rank))).eq(beside.map(Rank)));
            }
            assert!((0..map.nodes).map(|node| map.ranks_on(node).next().unwrap()).is_sorted());
        }
    }

    #[test]
    fn fuzz_pmi_node_maps() {
        fuzz::run(2000, |rng| {
            let mut bytes = NodeMap::new((0..rng.u32(1..20)).map(|rank| rank / 3 + rng.u32(..2)).collect()).encode();
            fuzz::damage(rng, &mut bytes, &["\0", "\x01", "\x7f", "é"]);
            let Some(map) = NodeMap::decode(&bytes) else { return };
            for rank in (0..map.size.min(20)).map(Rank) {
                assert!(map.node_of(rank) < map.nodes && map.ranks_on(map.node_of(rank)).any(|other| other == rank));
            }
        });
    }
}
