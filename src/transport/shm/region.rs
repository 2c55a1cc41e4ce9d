//! Further memory for a node's processes to share, such as that of windows.

use std::ops::Range;

use super::node::{Node, failure};
use crate::error;
use crate::error::Result;
use crate::sys::segment::{Mapping, page_size};

impl Node {
    /// Allocates `len` bytes of zeroes, more than none, that every neighbour can [`map`](Self::map). A page takes
    /// memory when it is first touched, or on [`commit`](Self::commit).
    pub fn allocate(&'static self, len: usize) -> Result<Region> {
        let machine = rustix::system::sysinfo();
        let memory = (machine.totalram + machine.totalswap) as usize * machine.mem_unit as usize;
        if len > memory {
            return Err(error!(NoMem, "cannot allocate {len} bytes of shared memory: the machine has {memory}"));
        }
        let region = self.adopt(self.reserve(len), len);
        self.segment.extend(region.offset + region.len as u64).map_err(failure("extend shared memory"))?;
        Ok(region)
    }

    /// Takes over the duty to free a [`Region`] that its allocator has forgotten.
    pub fn adopt(&'static self, offset: u64, len: usize) -> Region {
        Region { node: self, offset, len: len.next_multiple_of(page_size()) }
    }

    /// Takes the memory of a part of a mapped [`Region`] now, so that a shortage is no signal later.
    pub fn commit(&self, mapping: &Mapping, range: Range<usize>) -> Result<()> {
        self.segment.commit(mapping, range).map_err(failure("allocate shared memory"))
    }

    /// Maps a [`Region`] of any neighbour.
    pub fn map(&self, offset: u64, len: usize) -> Result<Mapping> {
        self.segment.map(offset, len).map_err(failure("map shared memory"))
    }
}

/// A range of the node's shared memory. On drop its memory returns to the system, and mappings of it read zeroes.
pub struct Region {
    node: &'static Node,
    offset: u64,
    len: usize,
}

impl Region {
    pub fn offset(&self) -> u64 {
        self.offset
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        let _kept_until_exit = self.node.segment.release(self.offset, self.len);
    }
}
