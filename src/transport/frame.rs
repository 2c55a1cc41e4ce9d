//! A frame is a header and a payload. These types carry bytes into and out of a transport's own memory.

use super::shm::Flight;
use crate::datatype::{Buffer, Span, copy_bytes};
use crate::sys::cache::copy_past_cache;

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
    Span(Span),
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
            Body::Span(span) => span.size(),
            Body::Part { len, .. } => len,
        }
    }

    /// Where its bytes are, if they are contiguous. They are only to be read.
    #[inline(always)]
    pub(super) fn address(&self) -> Option<*mut u8> {
        match *self {
            Body::Bytes(bytes) => Some(bytes.as_ptr().cast_mut()),
            Body::Span(span) => Some(span.address()),
            Body::Part { buffer, offset, .. } => Some(buffer.contiguous()?.wrapping_add(offset)),
        }
    }

    pub fn to_vec(self) -> Vec<u8> {
        match self {
            Body::Bytes(bytes) => bytes.to_vec(),
            Body::Span(span) => Buffer::from(span).to_vec(),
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
                Body::Bytes(bytes) => copy_bytes(bytes.as_ptr().add(start), to, count),
                Body::Span(span) => copy_bytes(span.address().add(start), to, count),
                Body::Part { buffer, offset, len } => {
                    assert!(offset + len <= buffer.len());
                    match buffer.contiguous() {
                        Some(base) => copy_bytes(base.wrapping_add(offset + start), to, count),
                        None => buffer.pack(offset + start, to, count),
                    }
                }
            }
        }
    }
}

/// The payload of an incoming frame. It lies in the transport's memory, where its sender may still be writing it.
/// It can be read only once.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    base: *const u8,
    len: usize,
    /// Absent if all bytes have arrived.
    flight: Option<&'a Flight<'a>>,
}

impl<'a> Payload<'a> {
    /// # Safety
    /// `base` is readable for `len` bytes during `'a`. A `flight` is that of these bytes.
    #[inline(always)]
    pub unsafe fn new(base: *const u8, len: usize, flight: Option<&'a Flight<'a>>) -> Self {
        Payload { base, len, flight }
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

    /// [`unpack`](Self::unpack) for a piece of a message that is too large for the caches.
    pub fn unpack_past_cache(&self, buffer: &Buffer, offset: usize) {
        let Some(span) = buffer.span().and_then(|span| span.within(offset, self.len)) else {
            return self.unpack(buffer, offset);
        };
        // SAFETY: these bytes of the payload have arrived, and the span has room for all.
        self.follow(self.len, |start, count| unsafe {
            copy_past_cache(self.base.add(start), span.address().add(start), count)
        });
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
        self.follow(len, |start, count| unsafe { buffer.unpack(offset + start, self.base.add(start), count) });
    }

    /// Calls `take(start, count)` on the first `len` bytes, as they arrive.
    fn follow(&self, len: usize, take: impl Fn(usize, usize)) {
        match self.flight {
            Some(flight) => flight.follow(len, take),
            None if len > 0 => take(0, len),
            None => {}
        }
    }

    /// # Safety
    /// `to` is valid for `len` bytes, and the payload has as many.
    #[inline(always)]
    unsafe fn copy_to(&self, to: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.flight {
                None => copy_bytes(self.base, to, len),
                Some(flight) => flight.land(self.base, to, len),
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
}

impl<'a> From<&'a [u8]> for Payload<'a> {
    #[inline(always)]
    fn from(bytes: &'a [u8]) -> Self {
        Payload { base: bytes.as_ptr(), len: bytes.len(), flight: None }
    }
}
