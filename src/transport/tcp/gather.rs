//! Lists the memory for one system call. The kernel takes long runs from where they lie, and all else from a staging
//! buffer, since it handles a run about as fast as we copy 512 bytes.

use std::io::{IoSlice, IoSliceMut};
use std::{mem, slice};

use smallvec::SmallVec;

use crate::datatype::Buffer;
use crate::sys::checkers;

const LONG_RUN: usize = 512;
/// How many runs show whether a buffer's are long.
const SAMPLED_RUNS: usize = 4;
/// Well under the kernel's limit, `UIO_MAXIOV`.
const MOST_SLICES: usize = 512;

fn has_long_runs(buffer: &Buffer) -> bool {
    let long = SAMPLED_RUNS * LONG_RUN;
    // A sanitizer sees an overrun only in a copy of ours, and valgrind objects to a write of uninitialized padding.
    buffer.len() >= long
        && buffer.runs().take(SAMPLED_RUNS).map(|(_, len)| len).sum::<usize>() >= long
        && !checkers::are_watching()
}

/// The first runs of `buffer`, for a read. There are none if they are short.
pub fn long_runs(buffer: &mut Buffer) -> SmallVec<[IoSliceMut<'_>; 2]> {
    let most = if has_long_runs(buffer) { MOST_SLICES } else { 0 };
    // SAFETY: the buffer is being received into, so its maker vouches that nothing else uses these bytes, and MPI forbids
    // its runs to overlap.
    let slice = |(address, len)| IoSliceMut::new(unsafe { slice::from_raw_parts_mut(address, len) });
    buffer.runs().take(most).map(slice).collect()
}

/// The bytes for one write.
pub struct Gather<'a> {
    slices: SmallVec<[IoSlice<'a>; 4]>,
    /// The part of the staging buffer that is in no slice yet, and how much of that is filled.
    stage: &'a mut [u8],
    staged: usize,
}

impl<'a> Gather<'a> {
    pub fn new(stage: &'a mut [u8]) -> Self {
        Gather { slices: SmallVec::new(), stage, staged: 0 }
    }

    /// Takes up to `len` bytes of the staging buffer.
    fn reserve(&mut self, len: usize) -> &mut [u8] {
        let start = self.staged;
        self.staged = (start + len).min(self.stage.len());
        &mut self.stage[start..self.staged]
    }

    /// Adds `bytes`, and returns whether there was room for all.
    pub fn add_bytes(&mut self, bytes: &[u8]) -> bool {
        let room = self.reserve(bytes.len());
        room.copy_from_slice(&bytes[..room.len()]);
        room.len() == bytes.len()
    }

    /// Adds the bytes of `buffer` from `offset` on, and returns whether there was room for all.
    pub fn add(&mut self, buffer: &'a Buffer, offset: usize) -> bool {
        let rest = buffer.slice(offset, buffer.len() - offset);
        if !has_long_runs(&rest) {
            let room = self.reserve(rest.len());
            rest.read(0, room);
            return room.len() == rest.len();
        }
        self.seal();
        let (mut runs, room) = (rest.runs(), MOST_SLICES.saturating_sub(self.slices.len()));
        // SAFETY: the runs lie in `buffer`, which is being sent, so its maker vouches that nothing writes them.
        let slice = |(address, len)| IoSlice::new(unsafe { slice::from_raw_parts(address as *const u8, len) });
        self.slices.extend(runs.by_ref().take(room).map(slice));
        runs.next().is_none()
    }

    /// Makes a slice of what has been staged.
    fn seal(&mut self) {
        let (filled, rest) = mem::take(&mut self.stage).split_at_mut(mem::take(&mut self.staged));
        self.stage = rest;
        if !filled.is_empty() {
            checkers::mark_initialized(filled.as_ptr(), filled.len());
            self.slices.push(IoSlice::new(filled));
        }
    }

    pub fn slices(&mut self) -> &[IoSlice<'a>] {
        self.seal();
        &self.slices
    }
}
