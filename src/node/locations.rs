//! Where on the machine each of the node's processes runs, so that collectives can keep data near.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::memory::Header;
use super::topology;
use crate::base::settings::Topology;
use crate::sys::segment::Shared;

// SAFETY: only atomics.
unsafe impl Shared for [AtomicU32; Location::LEVELS] {}

/// A label for the package, the NUMA node and the last-level cache that a process is bound to, in that order. Processes
/// that are bound to none of a level's have the same label there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location(pub [u32; Location::LEVELS]);

impl Location {
    pub const LEVELS: usize = 3;
    /// So few processes do best to read each other directly, wherever they are. They do not look their locations up.
    pub const MATTERS_ABOVE: usize = 8;

    pub fn of_this_process(topology: Topology, local_rank: usize) -> Location {
        if let Topology::Invented(counts) = topology {
            return Location::invented(counts, local_rank);
        }
        let resources = topology::resources();
        let instance = |name| resources.iter().flatten().find(|resource| resource.is_called(name))?.instance;
        Location(["Package", "NUMANode", "L3Cache"].map(|name| instance(name).unwrap_or(u32::MAX)))
    }

    /// That of `core` on a machine with so many packages, NUMA nodes in each, caches in each, and cores in each.
    pub fn invented(counts: [u32; Location::LEVELS + 1], core: usize) -> Location {
        let cores_in = |level: usize| counts[level..].iter().map(|&count| count as usize).product::<usize>();
        Location(std::array::from_fn(|level| (core % cores_in(0) / cores_in(level + 1)) as u32))
    }

    /// How many levels, from the package down, the two have in common.
    pub fn common_levels(self, other: Location) -> usize {
        self.0.iter().zip(other.0).take_while(|&(&ours, theirs)| ours == theirs).count()
    }
}

/// By local rank.
pub struct Locations(&'static [[AtomicU32; Location::LEVELS]]);

impl Locations {
    pub(super) fn new(header: &mut Header, processes: usize) -> Self {
        Locations(header.take(processes))
    }

    pub(super) fn publish(&self, local_rank: usize, location: Location) {
        self.0[local_rank].iter().zip(location.0).for_each(|(shared, label)| shared.store(label, Relaxed));
    }

    pub fn of(&self, local_rank: usize) -> Location {
        Location(self.0[local_rank].each_ref().map(|label| label.load(Relaxed)))
    }
}
