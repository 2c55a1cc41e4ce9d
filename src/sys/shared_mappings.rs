//! Lets the processes of a large simulated job share one mapping of each segment, since Linux allows this one process only
//! some 65,000.

use std::cell::RefCell;
use std::os::fd::BorrowedFd;

use rustc_hash::FxHashMap;

/// The most of a segment that can be used.
const SPAN: usize = 1 << 30;

thread_local! {
    /// By inode, on a thread that shares.
    static SEGMENTS: RefCell<Option<FxHashMap<u64, *mut u8>>> = const { RefCell::new(None) };
}

/// From now on this thread's mappings are shared, and last for good.
pub fn begin() {
    SEGMENTS.set(Some(FxHashMap::default()));
}

pub fn has_begun() -> bool {
    SEGMENTS.with_borrow(Option::is_some)
}

/// The address of `len` bytes at `offset` of a segment's `file`. `map` maps its first so many bytes.
pub fn find(file: BorrowedFd, offset: usize, len: usize, map: impl FnOnce(usize) -> *mut u8) -> Option<*mut u8> {
    SEGMENTS.with_borrow_mut(|segments| {
        let entry = segments.as_mut()?.entry(rustix::fs::fstat(file).unwrap().st_ino);
        assert!(offset + len <= SPAN);
        Some(entry.or_insert_with(|| map(SPAN)).wrapping_add(offset))
    })
}
