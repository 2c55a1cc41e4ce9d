//! Plain bytes, for the fast paths.

use std::ptr;

use super::copy::copy_bytes;
use crate::sys::cache::{BEYOND_CACHE, prefetch_all_to_write};
use crate::sys::copy::{SHORT, StoreChooser, Way, copy_with};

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

    /// [`copy_from`](Self::copy_from), which passes the caches by if it is too long for them.
    #[inline]
    pub fn copy_all_from(self, other: Span) {
        let len = self.len.min(other.len);
        if len < BEYOND_CACHE {
            return self.copy_from(other);
        }
        // SAFETY: both have that many bytes.
        unsafe { copy_with(Way::NonTemporal, other.address, self.address, len) }
    }

    /// [`copy_from`](Self::copy_from), into memory that other cores have cached.
    #[inline]
    pub fn copy_as_chosen(self, other: Span, chooser: &StoreChooser) {
        match self.len.min(other.len) {
            ..=SHORT => self.copy_from(other),
            // SAFETY: both have that many bytes.
            len => unsafe { chooser.copy(other.address, self.address, len) },
        }
    }

    /// The same, where this core has read that memory last, so that ordinary stores are best.
    #[inline]
    pub fn copy_prefetching(self, other: Span) {
        // SAFETY: both have that many bytes.
        unsafe { copy_with(Way::Prefetched, other.address, self.address, self.len.min(other.len)) }
    }

    /// Takes the first lines away from the cores that have read them, ahead of a write.
    #[inline(always)]
    pub fn prepare_to_write(self) {
        const PREPARED: usize = 2048;
        prefetch_all_to_write(self.address, self.len.min(PREPARED));
    }

    /// Copies as many bytes as the shorter of the two holds.
    #[inline(always)]
    pub fn copy_from(self, other: Span) {
        // SAFETY: both have that many bytes.
        unsafe { copy_bytes(other.address, self.address, self.len.min(other.len)) }
    }
}
