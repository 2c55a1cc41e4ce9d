//! What all transports and their users exchange: frames, offers of bulk data, and the tokens of operations.
//!
//! A frame is a header and a payload. [`Body`] and [`Payload`] carry bytes into and out of a transport's own memory.

use std::marker::PhantomData;
use std::ops::BitOrAssign;

use crate::datatype::{Buffer, Span, copy_bytes};
use crate::sys::copy::{SHORT, Way, copy_with};

/// The largest payload that shares a cache line with its header.
pub const INLINE: usize = 32;

/// What a frame means is the business of the layer above, which may use the kinds below 128.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub kind: u8,
    pub words: [u64; 3],
}

/// What a handler wants to happen after it has seen a frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Continue,
    /// The poll ends.
    Pause,
    /// The poll ends, and the next one starts with this frame again. Only for a payload that [may stay](Payload::may_stay).
    Leave,
}

/// What came of an attempt to make progress, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// There is nothing to do until somebody wakes the process.
    Idle,
    /// There is work that cannot be done now, and nobody will say when it can.
    Stalled,
    Moved,
}

impl BitOrAssign for Activity {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        *self = other.max(*self);
    }
}

/// The name that the layer above gives to an operation. It comes back, with a result, once the transport has finished
/// with the operation's buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token(pub u32);

/// Bulk data that stays with its sender until the receiver fetches or refuses it. It arrives as a frame's payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offer {
    pub len: usize,
    /// Means something only to the transport that made the offer.
    pub(super) handle: [u64; 2],
}

impl Offer {
    pub fn encode(self) -> [u8; 24] {
        let words = [self.len as u64, self.handle[0], self.handle[1]].map(u64::to_le_bytes);
        std::array::from_fn(|byte| words[byte / 8][byte % 8])
    }

    /// `None` for a payload that is no offer.
    pub fn decode(payload: Payload) -> Option<Self> {
        let mut words = [[0; 8]; 3];
        payload.read(words.as_flattened_mut());
        let [len, handle @ ..] = words.map(u64::from_le_bytes);
        (payload.size() == size_of_val(&words) && len <= isize::MAX as u64)
            .then_some(Offer { len: len as usize, handle })
    }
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
    pub const EMPTY: Body<'static> = Body::Bytes(&[]);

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
    pub(super) fn address(&self) -> Option<*const u8> {
        match *self {
            Body::Bytes(bytes) => Some(bytes.as_ptr()),
            Body::Span(span) => Some(span.address()),
            Body::Part { buffer, offset, len } => {
                assert!(offset <= buffer.len() && len <= buffer.len() - offset);
                Some(buffer.contiguous()?.wrapping_add(offset))
            }
        }
    }

    pub fn to_vec(self) -> Vec<u8> {
        match self {
            Body::Bytes(bytes) => bytes.to_vec(),
            Body::Span(span) => Buffer::from(span).to_vec(),
            Body::Part { buffer, offset, len } => buffer.slice(offset, len).to_vec(),
        }
    }

    /// # Safety
    /// `to` is valid for the body's size.
    #[inline(always)]
    pub(super) unsafe fn write(&self, to: *mut u8) {
        // SAFETY: the caller vouches for `to`, and the source lies within the slice or the buffer.
        unsafe {
            match (self.address(), *self) {
                (Some(from), _) => copy_bytes(from, to, self.size()),
                (None, Body::Part { buffer, offset, len }) => buffer.pack(offset, to, len),
                (None, _) => unreachable!("only a buffer can be scattered"),
            }
        }
    }
}

/// The payload of an incoming frame, which lies in the transport's memory.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    base: *const u8,
    len: usize,
    may_stay: bool,
    memory: PhantomData<&'a [u8]>,
}

impl Payload<'_> {
    /// A payload in a queue, where its frame [may stay](Self::may_stay).
    ///
    /// # Safety
    /// `base` is readable for `len` bytes for as long as the result lives.
    #[inline(always)]
    pub(super) unsafe fn queued(base: *const u8, len: usize) -> Self {
        Payload { base, len, may_stay: true, memory: PhantomData }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.len
    }

    /// Whether a handler may answer [`Flow::Leave`].
    #[inline(always)]
    pub fn may_stay(&self) -> bool {
        self.may_stay
    }

    /// Unpacks the payload into `buffer` from `offset` on, as far as it fits.
    #[inline(always)]
    pub fn unpack(&self, buffer: &Buffer, offset: usize) {
        if self.len > SHORT {
            return self.unpack_long(Way::Taking, buffer, offset);
        }
        self.unpack_anyhow(buffer, offset);
    }

    #[inline(always)]
    fn unpack_anyhow(&self, buffer: &Buffer, offset: usize) {
        let offset = offset.min(buffer.len());
        // SAFETY: the payload has that many bytes, and is not the buffer's memory.
        unsafe { buffer.unpack(offset, self.base, self.len.min(buffer.len() - offset)) };
    }

    /// [`unpack`](Self::unpack) for a piece of a message that is too large for the caches.
    pub fn unpack_past_cache(&self, buffer: &Buffer, offset: usize) {
        self.unpack_long(Way::NonTemporal, buffer, offset);
    }

    #[inline(never)]
    fn unpack_long(self, way: Way, buffer: &Buffer, offset: usize) {
        match buffer.span().and_then(|span| span.within(offset, self.len)) {
            // SAFETY: both have that many bytes, and they are different memory.
            Some(span) => unsafe { copy_with(way, self.base, span.address(), self.len) },
            None => self.unpack_anyhow(buffer, offset),
        }
    }

    /// Copies the payload into `span`, as far as it fits. A small one takes no call.
    #[inline(always)]
    pub fn copy_into(&self, span: Span) {
        // SAFETY: both have that many bytes.
        unsafe {
            match self.len.min(span.size()) {
                len @ ..=SHORT => copy_bytes(self.base, span.address(), len),
                len => copy_with(Way::Taking, self.base, span.address(), len),
            }
        }
    }

    /// Copies the start of the payload to `bytes`, as far as it fits.
    #[inline(always)]
    pub fn read(&self, bytes: &mut [u8]) {
        // SAFETY: both have that many bytes.
        unsafe { copy_bytes(self.base, bytes.as_mut_ptr(), self.len.min(bytes.len())) };
    }

    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        bytes.reserve(self.len);
        // SAFETY: the vector has room for the whole payload, which then fills that room.
        unsafe {
            copy_bytes(self.base, bytes.as_mut_ptr().add(bytes.len()), self.len);
            bytes.set_len(bytes.len() + self.len);
        }
    }
}

impl<'a> From<&'a [u8]> for Payload<'a> {
    #[inline(always)]
    fn from(bytes: &'a [u8]) -> Self {
        Payload { base: bytes.as_ptr(), len: bytes.len(), may_stay: false, memory: PhantomData }
    }
}
