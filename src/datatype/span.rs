//! Plain bytes, for the express paths.

use std::ptr;

use super::copy::copy_bytes;

/// A contiguous buffer in memory that belongs to someone else. It lives in two registers, and needs no drop.
#[derive(Clone, Copy)]
pub struct Span {
    address: *mut u8,
    len: usize,
}

impl Span {
    pub const EMPTY: Span = Span { address: ptr::dangling_mut(), len: 0 };

    /// # Safety
    /// As for [`Buffer::bytes`](super::Buffer::bytes).
    #[inline(always)]
    pub unsafe fn new(address: *mut u8, len: usize) -> Span {
        Span { address, len }
    }

    #[inline(always)]
    pub fn address(self) -> *mut u8 {
        self.address
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.len
    }

    /// The `len` bytes from `offset` on, if it has them.
    #[inline(always)]
    pub fn within(self, offset: usize, len: usize) -> Option<Span> {
        (len <= self.len.checked_sub(offset)?).then(|| Span { address: self.address.wrapping_add(offset), len })
    }

    /// Copies as many bytes as the shorter of the two holds.
    #[inline(always)]
    pub fn copy_from(self, other: Span) {
        // SAFETY: both have that many bytes.
        unsafe { copy_bytes(other.address, self.address, self.len.min(other.len)) }
    }
}
