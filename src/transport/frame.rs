//! A frame is a header and a payload. These types carry bytes into and out of a transport's own memory.

use std::marker::PhantomData;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Acquire;

use crate::datatype::{Buffer, Span};

/// The largest payload that shares a cache line with its header.
pub const INLINE: usize = 32;

/// What a frame means is the business of the layer above.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub kind: u8,
    pub words: [u64; 3],
}

/// A handler's answer to whether more frames should follow at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Continue,
    Pause,
}

/// The payload of an outgoing frame.
#[derive(Clone, Copy)]
pub enum Body<'a> {
    Bytes(&'a [u8]),
    /// `len` packed bytes of `buffer`, from `offset` on.
    Part {
        buffer: &'a Buffer,
        offset: usize,
        len: usize,
    },
}

impl<'a> Body<'a> {
    #[inline(always)]
    pub fn whole(buffer: &'a Buffer) -> Self {
        Body::Part { buffer, offset: 0, len: buffer.len() }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        match *self {
            Body::Bytes(bytes) => bytes.len(),
            Body::Part { len, .. } => len,
        }
    }

    pub fn to_vec(self) -> Vec<u8> {
        match self {
            Body::Bytes(bytes) => bytes.to_vec(),
            Body::Part { buffer, offset, len } => buffer.slice(offset, len).to_vec(),
        }
    }

    /// Writes `count` bytes of the body, from `start` on, to `to`.
    ///
    /// # Safety
    /// `to` is valid for `count` bytes, and `start + count` is at most the body's size.
    #[inline(always)]
    pub unsafe fn write(&self, start: usize, to: *mut u8, count: usize) {
        // SAFETY: the caller vouches for `to`, and the source range lies within the slice or the buffer.
        unsafe {
            match *self {
                Body::Bytes(bytes) => copy(bytes.as_ptr().add(start), to, count),
                Body::Part { buffer, offset, len } => {
                    assert!(offset + len <= buffer.len());
                    match buffer.contiguous() {
                        Some(base) => copy(base.wrapping_add(offset + start), to, count),
                        None => buffer.pack(offset + start, to, count),
                    }
                }
            }
        }
    }
}

/// The payload of an incoming frame. It lies in the transport's memory, where its sender may still be writing it.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    base: *const u8,
    len: usize,
    /// How many bytes have arrived, unless all have.
    written: Option<&'a AtomicU32>,
    frame: PhantomData<&'a [u8]>,
}

impl<'a> Payload<'a> {
    /// # Safety
    /// `base` is readable for `len` bytes during `'a`. If there is a count of bytes `written`, it will reach `len`.
    #[inline(always)]
    pub unsafe fn new(base: *const u8, len: usize, written: Option<&'a AtomicU32>) -> Self {
        Payload { base, len, written, frame: PhantomData }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.len
    }

    /// Unpacks the payload into `buffer` from `offset` on, as far as it fits.
    #[inline(always)]
    pub fn unpack(&self, buffer: &Buffer, offset: usize) {
        let len = self.len.min(buffer.len().saturating_sub(offset));
        match buffer.contiguous() {
            // SAFETY: `len` keeps the bytes inside the buffer.
            Some(base) => unsafe { self.copy_to(base.wrapping_add(offset), len) },
            None => self.scatter(buffer, offset, len),
        }
    }

    /// Copies the payload into `span`, as far as it fits.
    #[inline(always)]
    pub fn copy_into(&self, span: Span) {
        // SAFETY: both have that many bytes.
        unsafe { self.copy_to(span.address(), self.len.min(span.size())) };
    }

    #[inline(never)]
    fn scatter(self, buffer: &Buffer, offset: usize, len: usize) {
        // SAFETY: these bytes of the payload have arrived, and the buffer checks the range.
        follow(self.written, len, |start, count| unsafe { buffer.unpack(offset + start, self.base.add(start), count) });
    }

    /// # Safety
    /// `to` is valid for `len` bytes, and the payload has as many.
    #[inline(always)]
    unsafe fn copy_to(&self, to: *mut u8, len: usize) {
        #[inline(never)]
        unsafe fn as_it_arrives(from: *const u8, to: *mut u8, len: usize, written: &AtomicU32) {
            // SAFETY: these bytes have arrived, and lie within the caller's ranges.
            follow(Some(written), len, |start, count| unsafe {
                from.add(start).copy_to_nonoverlapping(to.add(start), count)
            });
        }
        // SAFETY: the caller's promise.
        unsafe {
            match self.written {
                None => copy(self.base, to, len),
                Some(written) => as_it_arrives(self.base, to, len, written),
            }
        }
    }

    /// Copies the start of the payload to `bytes`, as far as it fits.
    #[inline(always)]
    pub fn read(&self, bytes: &mut [u8]) {
        // SAFETY: both have that many bytes.
        unsafe { self.copy_to(bytes.as_mut_ptr(), self.len.min(bytes.len())) };
    }

    pub fn to_vec(self) -> Vec<u8> {
        let mut bytes = Vec::<u8>::with_capacity(self.len);
        // SAFETY: the vector has room for the whole payload, which then fills it.
        unsafe {
            self.copy_to(bytes.as_mut_ptr(), self.len);
            bytes.set_len(self.len);
        }
        bytes
    }

    /// Waits until the sender has written the last byte.
    #[inline(always)]
    pub(super) fn settle(&self) {
        #[cold]
        fn skip(written: &AtomicU32, len: usize) {
            follow(Some(written), len, |_, _| ());
        }
        if let Some(written) = self.written
            && (written.load(Acquire) as usize) < self.len
        {
            skip(written, self.len);
        }
    }
}

/// Calls `take(start, count)` on the first `len` bytes of a payload, piece by piece as they are `written`. The sender is
/// in a copy loop that waits for nothing, so the wait is short unless it loses its core.
#[inline(always)]
fn follow(written: Option<&AtomicU32>, len: usize, mut take: impl FnMut(usize, usize)) {
    const SPINS_PER_YIELD: u32 = 256;
    let (mut taken, mut spins) = (0, 0u32);
    while taken < len {
        let arrived = written.map_or(len, |written| len.min(written.load(Acquire) as usize));
        if arrived > taken {
            take(taken, arrived - taken);
            (taken, spins) = (arrived, 0);
        } else if spins < SPINS_PER_YIELD {
            spins += 1;
            std::hint::spin_loop();
        } else {
            std::thread::yield_now();
        }
    }
}

impl<'a> From<&'a [u8]> for Payload<'a> {
    #[inline(always)]
    fn from(bytes: &'a [u8]) -> Self {
        Payload { base: bytes.as_ptr(), len: bytes.len(), written: None, frame: PhantomData }
    }
}

/// `memcpy`, without the call for an inline payload: two moves that may overlap cover each range of sizes.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`], except that the pointers may be null when `len` is 0.
#[inline(always)]
pub(super) unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    #[inline(always)]
    unsafe fn ends<T>(from: *const u8, to: *mut u8, len: usize) {
        let last = len - size_of::<T>();
        // SAFETY: `len` is at least the size of `T`, so both moves stay within the caller's ranges.
        unsafe {
            let (head, tail) = (from.cast::<T>().read_unaligned(), from.add(last).cast::<T>().read_unaligned());
            to.cast::<T>().write_unaligned(head);
            to.add(last).cast::<T>().write_unaligned(tail);
        }
    }
    use std::mem::MaybeUninit as Raw;
    // SAFETY: each arm moves exactly the caller's `len` bytes.
    unsafe {
        if len.wrapping_sub(8) <= 8 {
            ends::<Raw<u64>>(from, to, len);
        } else if len > INLINE {
            std::ptr::copy_nonoverlapping(from, to, len);
        } else if len > 16 {
            ends::<Raw<u128>>(from, to, len);
        } else if len >= 4 {
            ends::<Raw<u32>>(from, to, len);
        } else if len >= 2 {
            ends::<Raw<u16>>(from, to, len);
        } else if len == 1 {
            ends::<Raw<u8>>(from, to, len);
        }
    }
}
