//! Memory that processes share: an anonymous file that grows and has holes, and mappings of its parts.
//!
//! The file has no name, so no size limit of `/dev/shm` applies and nothing outlives the last process.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::{NonNull, null_mut};

use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};
use rustix::io::retry_on_intr;
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};
pub use rustix::param::page_size;
use rustix::process::{Resource, getrlimit};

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

    /// Makes the file at least `len` bytes long. It never shrinks, so processes may race to extend it.
    pub fn extend(&self, len: u64) -> io::Result<()> {
        // The kernel would answer with a signal that ends the process.
        if let Some(limit) = getrlimit(Resource::Fsize).current.filter(|&limit| limit < len) {
            let cause = format!("it counts as a file of {len} bytes, but the limit on files is {limit} (ulimit -f)");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
        }
        Ok(retry_on_intr(|| fallocate(&self.0, FallocateFlags::empty(), len - 1, 1))?)
    }

    /// Backs a range with memory now, so that touching it later cannot fail.
    pub fn commit(&self, offset: u64, len: usize) -> io::Result<()> {
        Ok(retry_on_intr(|| fallocate(&self.0, FallocateFlags::empty(), offset, len as u64))?)
    }

    /// Returns the memory of a range to the system.
    pub fn release(&self, offset: u64, len: usize) -> io::Result<()> {
        Ok(fallocate(&self.0, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, len as u64)?)
    }

    /// Maps `len` bytes from `offset`, a multiple of the page size. A forked child does not inherit the mapping.
    pub fn map(&self, offset: u64, len: usize) -> io::Result<Mapping> {
        // SAFETY: the kernel picks an unused address, so no existing memory changes.
        let base =
            unsafe { mmap(null_mut(), len, ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED, &self.0, offset) }?;
        let mapping = Mapping { base: NonNull::new(base.cast()).ok_or(io::ErrorKind::OutOfMemory)?, len };
        // SAFETY: the range is the mapping just made, and this advice leaves its contents alone.
        unsafe { madvise(base, len, Advice::LinuxDontFork) }?;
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
        assert!(offset.is_multiple_of(align_of::<T>()) && offset + count * size_of::<T>() <= self.len);
        // SAFETY: the range is mapped and aligned, and `Shared` makes any contents valid.
        unsafe { std::slice::from_raw_parts(self.address().add(offset).cast(), count) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping's own, and every view of it has ended with its borrow.
        let _cannot_fail = unsafe { munmap(self.address().cast(), self.len) };
    }
}
