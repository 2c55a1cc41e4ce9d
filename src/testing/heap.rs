//! The allocator of the unit tests, which counts each thread's bytes.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use crate::datatype::Span;

/// The bytes in use, and the most that there have been.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub now: isize,
    pub peak: isize,
}

thread_local! {
    static USAGE: Cell<Usage> = const { Cell::new(Usage { now: 0, peak: 0 }) };
}

/// Adds what `work` allocates and frees to `usage`, and to no other count.
pub fn charge<T>(usage: &mut Usage, work: impl FnOnce() -> T) -> T {
    let outer = USAGE.replace(*usage);
    let result = work();
    *usage = USAGE.replace(outer);
    result
}

pub fn uncounted<T>(work: impl FnOnce() -> T) -> T {
    charge(&mut Usage::default(), work)
}

/// Zeroes that stand for a program's memory.
pub fn leak(len: usize) -> Span {
    // SAFETY: the bytes are never freed, and nothing else refers to them.
    unsafe { Span::new(vec![0; len].leak().as_mut_ptr(), len) }
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(bytes: isize) {
    let Usage { now, peak } = USAGE.get();
    USAGE.set(Usage { now: now + bytes, peak: peak.max(now + bytes) });
}

// SAFETY: all blocks are the system allocator's.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}
