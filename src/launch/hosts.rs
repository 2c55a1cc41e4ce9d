//! Finds which processes share a node where the launcher does not say, by comparing their hosts.
//!
//! In a small job each process reads all the others' hosts, after one fence. In a large one they are
//! [reduced](super::reduction) to rank 0, which publishes the [`NodeMap`].

use std::hash::{DefaultHasher, Hasher};

use super::node_map::NodeMap;
use super::rank::Rank;
use super::reduction::{Reduction, Summary, WIDEST};
use super::{Launcher, damaged};
use crate::base::error::Result;

// The launcher's keys.
const HOSTS: &str = "hosts";
const NODES: &str = "nodes";

/// A hash of what identifies a machine. Among 10,000 machines, two have the same in one job of 10¹¹.
pub type HostId = [u8; 8];

pub fn this_host() -> HostId {
    let mut hasher = DefaultHasher::new();
    // Machines that were never given a name differ in their boot's identifier.
    hasher.write(&std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default());
    hasher.write(rustix::system::uname().nodename().to_bytes());
    hasher.finish().to_le_bytes()
}

/// The hosts of a run of consecutive processes.
#[derive(Default)]
struct Hosts {
    /// Each host and its number as a node, sorted by the host.
    numbers: Vec<(HostId, u32)>,
    /// The node of each process.
    nodes: Vec<u32>,
}

impl Summary for Hosts {
    /// The number of nodes, the host of each, and their map.
    fn encode(mut self) -> Vec<u8> {
        self.numbers.sort_unstable_by_key(|&(_, node)| node);
        let count = (self.numbers.len() as u32).to_le_bytes();
        let hosts = self.numbers.into_iter().flat_map(|(host, _)| host);
        count.into_iter().chain(hosts).chain(NodeMap::new(self.nodes).encode()).collect()
    }

    fn append(&mut self, next: &[u8]) -> Option<()> {
        let (&count, rest) = next.split_first_chunk()?;
        let (hosts, map) = rest.split_at_checked(u32::from_le_bytes(count) as usize * size_of::<HostId>())?;
        let hosts: &[HostId] = hosts.as_chunks().0;
        let map = NodeMap::decode(map).filter(|map| map.nodes() == hosts.len())?;

        let known = self.numbers.len();
        self.numbers.reserve_exact(hosts.len());
        let number = |&host| match self.numbers[..known].binary_search_by_key(&host, |&(host, _)| host) {
            Ok(index) => self.numbers[index].1,
            Err(_) => {
                let node = self.numbers.len() as u32;
                self.numbers.push((host, node));
                node
            }
        };
        let ours = Vec::from_iter(hosts.iter().map(number));
        self.numbers.sort_unstable();
        self.nodes.reserve_exact(map.size());
        self.nodes.extend((0..map.size() as u32).map(|rank| ours[map.node_of(Rank(rank)) as usize]));
        Some(())
    }
}

/// All processes call this, each with its own host.
pub fn compare(launcher: &Launcher, host: HostId) -> Result<NodeMap> {
    let (own, size) = (Hosts { numbers: vec![(host, 0)], nodes: vec![0] }, launcher.size());
    let map = if size <= WIDEST { Some(read_all(launcher, own)?) } else { reduce(launcher, own)? };
    map.filter(|map| map.size() == size).ok_or_else(|| damaged(Rank(0), NODES))
}

fn read_all(launcher: &Launcher, own: Hosts) -> Result<NodeMap> {
    launcher.put(HOSTS, &own.encode())?;
    launcher.fence(&mut || ())?;
    let mut all = Hosts::default();
    for rank in (0..launcher.size() as u32).map(Rank) {
        all.append(&launcher.get(rank, HOSTS)?).ok_or_else(|| damaged(rank, HOSTS))?;
    }
    Ok(NodeMap::new(all.nodes))
}

fn reduce(launcher: &Launcher, own: Hosts) -> Result<Option<NodeMap>> {
    let reduction = Reduction::begin(launcher, HOSTS, launcher.size(), Some((launcher.me().index(), own)))?;
    launcher.fence(&mut || ())?;
    let all = reduction.finish(|place| Rank(place as u32))?;
    Ok(NodeMap::decode(&launcher.broadcast(NODES, all.map(|all| NodeMap::new(all.nodes).encode()))?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::launch::mock::MockJob;
    use crate::testing::fuzz;

    #[test]
    fn fuzz_all_processes_find_any_placement() {
        fuzz::run(10, |rng| {
            let (size, hosts, longest_run) = (rng.usize(1..150), rng.u32(1..100), rng.usize(1..20));
            let runs = std::iter::repeat_with(|| std::iter::repeat_n(rng.u32(..hosts), rng.usize(1..=longest_run)));
            let labels = Vec::from_iter(runs.flatten().take(size));
            let host = |launcher: &Launcher| u64::from(labels[launcher.me().index()]).to_le_bytes();
            let outcomes = MockJob::new(labels.clone(), false).run(|launcher| compare(launcher, host(launcher)));
            let (map, fences) = (NodeMap::new(labels), if size <= 64 { 1 } else { 3 });
            assert!(outcomes.iter().all(|outcome| outcome.value == map && outcome.fences == fences));
        });
    }
}
