//! The global name of a process, which means the same everywhere and so may travel in messages.

use std::fmt;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

/// Tells the processes of one launch from those of any other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub u32);

impl JobId {
    /// The same in every process that gives this name. It has 31 bits, so that differences of processes do not overflow.
    pub fn named(name: &[u8]) -> JobId {
        JobId((FxBuildHasher.hash_one(name) >> 33) as u32)
    }

    #[inline(always)]
    pub fn process(self, rank: u32) -> Process {
        Process(u64::from(self.0) << u32::BITS | u64::from(rank))
    }
}

/// A job, and a rank in that job's `MPI_COMM_WORLD`. Names are ordered by job, then by rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Process(u64);

impl Process {
    #[inline(always)]
    pub fn job(self) -> JobId {
        JobId((self.0 >> u32::BITS) as u32)
    }

    #[inline(always)]
    pub fn rank(self) -> u32 {
        self.0 as u32
    }

    pub fn to_bits(self) -> u64 {
        self.0
    }

    pub fn from_bits(bits: u64) -> Process {
        Process(bits)
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rank {}", self.rank())
    }
}
