//! Copies straight between the buffers of two local processes: through a mapping where the remote one is in the node's
//! heap, and otherwise by the kernel, where it allows that.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU64};

use super::heap::Heap;
use super::memory::{Header, SharedMemory};
use crate::datatype::Buffer;
use crate::sys::copy::{StoreChooser, copy};
use crate::sys::cross_memory::{self, Direction};
use crate::sys::segment::Shared;

#[repr(C)]
struct Entry {
    pid: AtomicI32,
    /// The namespace of `pid`, or 0 once the process takes no part in single copies.
    pid_namespace: AtomicU64,
}

// SAFETY: only atomics.
unsafe impl Shared for Entry {}

/// The bits of a pointer that some processors ignore.
const TAG: u64 = 0xff << 56;
/// Marks an address that is really an offset in the shared file.
const IN_HEAP: u64 = 1 << 63;

/// What another process needs to reach `buffer`, or 0 if that is scattered.
#[inline]
pub fn address_for_peers(heap: &Heap, buffer: &Buffer) -> u64 {
    let Some(address) = buffer.contiguous() else { return 0 };
    heap.offset_of(address.addr(), buffer.len()).map_or(address as u64 & !TAG, |offset| offset | IN_HEAP)
}

/// A contiguous buffer in the memory of a local process.
#[derive(Clone, Copy, Debug)]
pub struct RemoteBuffer {
    local_rank: usize,
    address: u64,
}

impl RemoteBuffer {
    /// # Safety
    /// That process has given out `address` for the copies that will be made with this value, and keeps its memory
    /// there until they are over. It may be this process itself, whose memory the kernel would write as any other's.
    pub unsafe fn new(local_rank: usize, address: u64) -> Self {
        RemoteBuffer { local_rank, address }
    }

    /// Whether a copy takes no system call.
    pub fn is_mapped(self) -> bool {
        self.address & IN_HEAP != 0
    }
}

pub struct SingleCopy {
    /// By local rank.
    all: &'static [Entry],
    local_rank: usize,
    stores: StoreChooser,
}

impl SingleCopy {
    pub(super) fn new(header: &mut Header, processes: usize, local_rank: usize) -> Self {
        SingleCopy { all: header.take(processes), local_rank, stores: StoreChooser::default() }
    }

    pub(super) fn publish(&self, allowed: bool) {
        let own = &self.all[self.local_rank];
        own.pid.store(std::process::id() as i32, Relaxed);
        if allowed && self.all.len() > 1 {
            cross_memory::admit_siblings();
            own.pid_namespace.store(cross_memory::pid_namespace().unwrap_or(0), Relaxed);
        }
    }

    /// Whether copies with a local process are worth a try.
    #[inline]
    pub fn reaches(&self, local_rank: usize) -> bool {
        let namespace = |local_rank: usize| self.all[local_rank].pid_namespace.load(Relaxed);
        let ours = namespace(self.local_rank);
        local_rank == self.local_rank || (ours != 0 && ours == namespace(local_rank))
    }

    /// Whether a copy with `remote` is worth a try.
    #[inline]
    pub fn may_copy(&self, remote: RemoteBuffer) -> bool {
        remote.is_mapped() || (remote.address != 0 && self.reaches(remote.local_rank))
    }

    /// Copies `range` of `remote` to the same range of the contiguous `local`, or the other way. After a refusal by the
    /// kernel this process is asked for no more single copies.
    #[must_use]
    pub fn copy(
        &self,
        memory: &SharedMemory,
        direction: Direction,
        local: &Buffer,
        remote: RemoteBuffer,
        range: Range<usize>,
    ) -> bool {
        if remote.is_mapped() {
            let Ok(there) = memory.view((remote.address & !IN_HEAP) + range.start as u64, range.len()) else {
                return false;
            };
            let here = local.slice(range.start, range.len());
            if direction == Direction::Read {
                here.copy_from(&there)
            } else {
                there.copy_as_chosen(&here, &self.stores)
            }
            return true;
        }
        let Some(base) = local.contiguous().filter(|_| self.reaches(remote.local_rank)) else { return false };
        assert!(range.start <= range.end && range.end <= local.len());
        let (here, there) = (base.wrapping_add(range.start), remote.address.wrapping_add(range.start as u64));
        if remote.local_rank == self.local_rank && direction == Direction::Read {
            // SAFETY: the range lies within `local`, and the maker of `remote` vouches for it in our own memory.
            unsafe { copy(there as *const u8, here, range.len()) };
            return true;
        }
        let pid = self.all[remote.local_rank].pid.load(Relaxed);
        // SAFETY: the range lies within `local`.
        let outcome = unsafe { cross_memory::copy(direction, pid, here, there, range.len()) };
        // Memory that the kernel cannot pin, such as a device's, says nothing about other buffers.
        if outcome.as_ref().is_err_and(|error| error.raw_os_error() != Some(libc::EFAULT)) {
            self.all[self.local_rank].pid_namespace.store(0, Relaxed);
        }
        outcome.is_ok()
    }
}
