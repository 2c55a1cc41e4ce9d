//! Memory that processes share: an anonymous file that grows and has holes, and mappings of its parts.
//!
//! The file has no name, so no size limit of `/dev/shm` applies and nothing outlives the last process.
//!
//! A network may register a mapping, and then caches that registration by address. It learns that the pages there have
//! changed only through its hooks in libc, so every call that maps, unmaps or advises goes through libc. No hook sees a
//! hole being punched, so a range is released only after its last use, and its offset is never used again.

use std::ffi::c_int;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::ptr::{NonNull, null_mut};

use rustix::fs::{FallocateFlags, MemfdFlags, SeekFrom, fallocate, memfd_create, seek};
use rustix::io::retry_on_intr;
pub use rustix::param::page_size;
use rustix::process::{Resource, getrlimit};

use super::signals;

/// The most that one `fallocate` is asked for. It locks the whole file, and signals wait for it.
const ALLOCATION_STEP: usize = 2 << 20;

/// Types that may be laid over shared memory.
///
/// # Safety
/// The type is `repr(C)`, holds no pointer, is valid for every bit pattern, and changes only through atomics or cells.
pub unsafe trait Shared {}

pub struct Segment(OwnedFd);

impl Segment {
    pub fn create() -> io::Result<Self> {
        Ok(Segment(memfd_create("volley", MemfdFlags::CLOEXEC)?))
    }

    /// The longest that this process may make the file.
    pub fn limit() -> Option<u64> {
        getrlimit(Resource::Fsize).current
    }

    /// Fails for a length beyond that, which the kernel would answer with a signal that ends the process.
    pub fn check_length(len: u64) -> io::Result<()> {
        let Some(limit) = Segment::limit().filter(|&limit| limit < len) else { return Ok(()) };
        let cause = format!("it counts as a file of {len} bytes, but the limit on files is {limit} (ulimit -f)");
        Err(io::Error::new(io::ErrorKind::FileTooLarge, cause))
    }

    /// Makes the file at least `len` bytes long. It never shrinks, so processes may race to extend it.
    pub fn extend(&self, len: u64) -> io::Result<()> {
        Segment::check_length(len)?;
        self.allocate(len - 1, 1)
    }

    /// Backs `range` of one of this segment's mappings with memory now, so that touching it later cannot fail.
    pub fn commit(&self, mapping: &Mapping, range: Range<usize>) -> io::Result<()> {
        // Unlike `fallocate`, this takes no lock on the file, so all ranks commit their parts at the same time.
        let pages = range.start - range.start % page_size()..range.end;
        match mapping.advise(pages, libc::MADV_POPULATE_WRITE) {
            // Linux has had that advice since 5.14.
            Err(cause) if cause.raw_os_error() == Some(libc::EINVAL) => {
                let allocate =
                    |start| self.allocate(mapping.offset + start as u64, ALLOCATION_STEP.min(range.end - start));
                range.clone().step_by(ALLOCATION_STEP).try_for_each(allocate)
            }
            // This stands for the SIGBUS that touching a page would have raised.
            Err(cause) if cause.raw_os_error() == Some(libc::EFAULT) => Err(io::ErrorKind::OutOfMemory.into()),
            outcome => outcome,
        }
    }

    /// Kernels before mid-2024 undo the whole call at any signal, so it would never get past a profiler's timer.
    fn allocate(&self, offset: u64, len: usize) -> io::Result<()> {
        let allocate = || fallocate(&self.0, FallocateFlags::empty(), offset, len as u64);
        Ok(signals::while_blocked(|| retry_on_intr(allocate))?)
    }

    /// Has the pages of `range` of a mapping taken from a NUMA node while it has any. Containers often forbid this.
    pub fn prefer_numa_node(&self, mapping: &Mapping, range: Range<usize>, numa_node: u32) -> io::Result<()> {
        // The policy belongs to the file. Setting it splits the mapping that is used, so that is one of its own.
        let part = self.map(mapping.offset + range.start as u64, range.len())?;
        let mut nodes = vec![0_u64; numa_node as usize / 64 + 1];
        nodes[numa_node as usize / 64] = 1 << (numa_node % 64);
        let (mode, bits) = (libc::MPOL_PREFERRED, 64 * nodes.len() + 1);
        // SAFETY: the range is mapped and keeps its contents. The kernel reads one bit fewer than it is told of.
        match unsafe { libc::syscall(libc::SYS_mbind, part.address(), part.len, mode, nodes.as_ptr(), bits, 0) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Returns the memory of a range to the system. No process may use the range again.
    pub fn release(&self, offset: u64, len: usize) -> io::Result<()> {
        Ok(fallocate(&self.0, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, len as u64)?)
    }

    /// The ranges of a mapping that may hold other bytes than zeroes.
    pub fn touched(&self, mapping: &Mapping) -> impl Iterator<Item = Range<usize>> {
        let find = |from| seek(&self.0, from).ok().map(|found| ((found - mapping.offset) as usize).min(mapping.len));
        let next = move |from: usize| {
            let start = find(SeekFrom::Data(mapping.offset + from as u64)).filter(|&start| start < mapping.len)?;
            Some(start..find(SeekFrom::Hole(mapping.offset + start as u64)).unwrap_or(mapping.len))
        };
        std::iter::successors(next(0), move |range| next(range.end))
    }

    /// Maps `len` bytes from `offset`, a multiple of the page size. A forked child does not inherit the mapping.
    pub fn map(&self, offset: u64, len: usize) -> io::Result<Mapping> {
        let (access, file) = (libc::PROT_READ | libc::PROT_WRITE, self.0.as_raw_fd());
        // SAFETY: the kernel picks an unused address, so no existing memory changes.
        let base = unsafe { libc::mmap(null_mut(), len, access, libc::MAP_SHARED, file, offset as libc::off_t) };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let mapping = Mapping { base: NonNull::new(base.cast()).ok_or(io::ErrorKind::OutOfMemory)?, len, offset };
        mapping.advise(0..len, libc::MADV_DONTFORK)?;
        Ok(mapping)
    }
}

impl From<OwnedFd> for Segment {
    fn from(file: OwnedFd) -> Self {
        Segment(file)
    }
}

impl AsFd for Segment {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A mapped part of a [`Segment`], unmapped on drop.
pub struct Mapping {
    base: NonNull<u8>,
    len: usize,
    /// Where it starts in the segment.
    offset: u64,
}

// SAFETY: a mapping hands out only raw pointers and references to `Shared` types, which any thread may use.
unsafe impl Send for Mapping {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn address(&self) -> *mut u8 {
        self.base.as_ptr()
    }

    pub fn size(&self) -> usize {
        self.len
    }

    /// The `count` values that start `offset` bytes in.
    pub fn view<T: Shared>(&self, offset: usize, count: usize) -> &[T] {
        assert!(offset <= self.len && count.saturating_mul(size_of::<T>()) <= self.len - offset);
        assert!(offset.is_multiple_of(align_of::<T>()));
        // SAFETY: the range is mapped and aligned, and `Shared` makes any contents valid.
        unsafe { std::slice::from_raw_parts(self.address().add(offset).cast(), count) }
    }

    pub(super) fn let_children_inherit(&self) -> io::Result<()> {
        self.advise(0..self.len, libc::MADV_DOFORK)
    }

    /// `range` starts at a page, and `advice` is one that leaves the contents alone.
    fn advise(&self, range: Range<usize>, advice: c_int) -> io::Result<()> {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the range lies within this mapping, and keeps its contents.
        match unsafe { libc::madvise(self.address().add(range.start).cast(), range.len(), advice) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping's own, and every view of it has ended with its borrow.
        let _cannot_fail = unsafe { libc::munmap(self.address().cast(), self.len) };
    }
}
