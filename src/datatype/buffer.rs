//! A typed region of memory, seen as a sequence of packed bytes.
//!
//! Whoever makes a buffer from an address gives the promises listed at [`Buffer::bytes`]. Every access is checked against
//! the buffer's length, and copies may overlap. The bytes are only ever reached through raw pointers: a peer may share
//! them.
//!
//! Types do not order the accesses of different threads to one buffer. As in MPI itself, a buffer that has been given to
//! an operation is left alone until that operation is complete.

use std::any::Any;
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::ptr;
use std::sync::Arc;

use super::{Datatype, Layout, Span, copy};
use crate::base::error::Result;
use crate::error;
use crate::sys::copy::StoreChooser;

/// What one scattered buffer passes to another at a time.
const STAGE: usize = 8192;

/// Memory that a buffer owns is aligned for every predefined type.
type Aligned = MaybeUninit<u128>;

/// Cloning one is cheap, and gives another view of the same memory.
#[derive(Clone, Debug)]
pub struct Buffer {
    /// The first byte if they are contiguous, else the origin of the layout.
    address: *mut u8,
    len: usize,
    /// None for contiguous memory that belongs to someone else.
    detail: Option<Arc<Detail>>,
}

const _: () = assert!(size_of::<Buffer>() <= 24);

// SAFETY: a buffer is an address whose maker vouches for it on any thread. MPI's rules order the accesses.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

#[derive(Debug)]
enum Detail {
    Scratch(#[expect(dead_code, reason = "held to be freed")] Vec<Aligned>),
    Bytes(#[expect(dead_code, reason = "held to be freed")] Vec<u8>),
    Owner(#[expect(dead_code, reason = "keeps the memory valid")] Arc<dyn Any + Send + Sync>),
    Spread(Spread),
}

#[derive(Clone, Debug)]
struct Spread {
    layout: Layout,
    /// The packed position in `layout` of the buffer's first byte.
    start: usize,
    /// The type of the elements, if the layout is an array of them.
    datatype: Option<Arc<Datatype>>,
    #[expect(dead_code, reason = "keeps owned memory alive")]
    owner: Option<Arc<Detail>>,
}

impl From<Span> for Buffer {
    #[inline(always)]
    fn from(span: Span) -> Buffer {
        Buffer { address: span.address(), len: span.size(), detail: None }
    }
}

impl Buffer {
    /// The same bytes as a span, unless they are scattered or this buffer owns them.
    #[inline(always)]
    pub fn span(&self) -> Option<Span> {
        // SAFETY: the memory is somebody else's, who vouches for all that is derived from this buffer.
        self.detail.is_none().then_some(unsafe { Span::new(self.address, self.len) })
    }

    /// `count` elements of a committed datatype.
    ///
    /// # Safety
    /// As for [`bytes`](Self::bytes), for the elements at `address`.
    #[inline]
    pub unsafe fn new(address: *mut u8, count: usize, datatype: &Arc<Datatype>) -> Result<Buffer> {
        if datatype.is_committed_and_dense()
            && let Some(len) = (datatype.size() as isize).checked_mul(count as isize)
            && len >= 0
            && let address = address.wrapping_offset(datatype.true_lb())
            && !address.is_null()
        {
            return Ok(Buffer { address, len: len as usize, detail: None });
        }
        Buffer::typed(address, count, datatype, None)
    }

    #[inline(never)]
    fn typed(origin: *mut u8, count: usize, datatype: &Arc<Datatype>, owner: Option<Arc<Detail>>) -> Result<Buffer> {
        datatype.check_committed()?;
        let layout = datatype.layout_of(count)?;
        if layout.size() > 0 && origin.is_null() && layout.offset == 0 {
            return Err(error!(Buffer, "the buffer is NULL, but {count} elements of {datatype} are expected there"));
        }
        Ok(Buffer::laid_out(origin, layout, Some(datatype), owner))
    }

    fn laid_out(
        origin: *mut u8,
        layout: Layout,
        datatype: Option<&Arc<Datatype>>,
        owner: Option<Arc<Detail>>,
    ) -> Buffer {
        let len = layout.size();
        if layout.is_run() {
            return Buffer { address: origin.wrapping_offset(layout.offset), len, detail: owner };
        }
        let spread = Spread { layout, start: 0, datatype: datatype.cloned(), owner };
        Buffer { address: origin, len, detail: Some(Arc::new(Detail::Spread(spread))) }
    }

    /// # Safety
    /// For as long as this buffer is used, or a buffer or [`Span`] that is derived from it:
    /// - The `len` bytes at `address` are readable, and no Rust reference to them is live.
    /// - They are writable, or else the buffer goes only to code that reads it, as a program's send buffer does.
    /// - Nothing else reads or writes bytes that are being written through it, nor writes those being read.
    #[inline(always)]
    pub const unsafe fn bytes(address: *mut u8, len: usize) -> Buffer {
        Buffer { address, len, detail: None }
    }

    /// Contiguous bytes whose `owner` is dropped with the last buffer that views them.
    ///
    /// # Safety
    /// As for [`bytes`](Self::bytes), except that the memory need only stay valid while `owner` lives.
    pub unsafe fn with_owner(address: *mut u8, len: usize, owner: Arc<dyn Any + Send + Sync>) -> Buffer {
        Buffer { address, len, detail: Some(Arc::new(Detail::Owner(owner))) }
    }

    /// # Safety
    /// As for [`bytes`](Self::bytes), for those of `layout` around `origin`.
    pub unsafe fn with_layout(origin: *mut u8, layout: Layout) -> Buffer {
        Buffer::laid_out(origin, layout, None, None)
    }

    #[inline]
    pub const fn empty() -> Buffer {
        Buffer { address: ptr::dangling_mut(), len: 0, detail: None }
    }

    /// `len` contiguous bytes of unspecified value, freed with the last buffer that views them.
    ///
    /// They are not zeroed, which would add a pass over memory to many collectives and hide their mistakes from valgrind.
    pub fn scratch(len: usize) -> Result<Buffer> {
        let mut memory = Vec::<Aligned>::new();
        memory
            .try_reserve_exact(len.div_ceil(size_of::<Aligned>()))
            .map_err(|_| error!(NoMem, "could not allocate {len} bytes of working space"))?;
        let address = memory.as_mut_ptr().cast::<u8>();
        // The compiler must assume that this has written the bytes, as it must for memory that comes from C. So reading
        // them gives some value, and is not undefined.
        // SAFETY: there is no instruction.
        unsafe { std::arch::asm!("/* {} */", in(reg) address, options(nostack, preserves_flags)) };
        Ok(Buffer { address, len, detail: Some(Arc::new(Detail::Scratch(memory))) })
    }

    /// Working space laid out as the program would lay out `count` elements, padding included, and its address.
    pub fn scratch_for(count: usize, datatype: &Arc<Datatype>) -> Result<(Buffer, *mut u8)> {
        let span = datatype.footprint(count)?;
        let before = span.start.rem_euclid(size_of::<Aligned>() as isize);
        let memory = Buffer::scratch(span.len().saturating_add(before as usize))?;
        let origin = memory.address.wrapping_offset(before.wrapping_sub(span.start));
        Ok((Buffer::typed(origin, count, datatype, memory.detail)?, origin))
    }

    pub fn from_vec(mut bytes: Vec<u8>) -> Buffer {
        Buffer { address: bytes.as_mut_ptr(), len: bytes.len(), detail: Some(Arc::new(Detail::Bytes(bytes))) }
    }

    /// The number of packed bytes.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    fn spread(&self) -> Option<&Spread> {
        match self.detail.as_deref() {
            Some(Detail::Spread(spread)) => Some(spread),
            _ => None,
        }
    }

    /// The address of the first byte, if the others follow it.
    #[inline(always)]
    pub fn contiguous(&self) -> Option<*mut u8> {
        self.spread().is_none().then_some(self.address)
    }

    /// The address that the program would give for these bytes as an array of `datatype`, if they lie like one.
    pub fn as_array_of(&self, datatype: &Arc<Datatype>) -> Option<*mut u8> {
        let Some(spread) = self.spread() else {
            let aligned = |origin: &*mut u8| origin.addr().is_multiple_of(datatype.alignment());
            return datatype
                .is_dense()
                .then(|| self.address.wrapping_offset(datatype.true_lb().wrapping_neg()))
                .filter(aligned);
        };
        let same = spread.datatype.as_ref().is_some_and(|own| Arc::ptr_eq(own, datatype));
        (same && spread.start.is_multiple_of(datatype.size()))
            .then(|| self.address.wrapping_offset((spread.start / datatype.size()) as isize * datatype.extent()))
    }

    #[inline(always)]
    fn check_range(&self, offset: usize, len: usize) {
        assert!(offset <= self.len && len <= self.len - offset, "a range of packed bytes lies within its buffer");
    }

    /// Copies `len` packed bytes, from `offset` on, to `to`.
    ///
    /// # Safety
    /// `len` bytes at `to` are writable.
    #[inline]
    pub unsafe fn pack(&self, offset: usize, to: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.transfer::<true>(offset, to, len) }
    }

    /// Sets `len` packed bytes, from `offset` on, to those at `from`.
    ///
    /// # Safety
    /// `len` bytes at `from` are readable.
    #[inline]
    pub unsafe fn unpack(&self, offset: usize, from: *const u8, len: usize) {
        // SAFETY: the caller's promise. Unpacking only reads `from`.
        unsafe { self.transfer::<false>(offset, from.cast_mut(), len) }
    }

    #[inline]
    unsafe fn transfer<const PACK: bool>(&self, offset: usize, packed: *mut u8, len: usize) {
        self.check_range(offset, len);
        // SAFETY: the range lies in this buffer, whose maker vouches for it, and the caller vouches for `packed`.
        unsafe {
            match self.spread() {
                None if PACK => copy::copy_bytes(self.address.add(offset), packed, len),
                // Even a few bytes take `memmove`, in which a sanitizer sees a receive overrun its buffer.
                None if len > 0 => crate::sys::copy::copy(packed, self.address.add(offset), len),
                None => {}
                Some(Spread { layout, start, .. }) => {
                    copy::transfer::<PACK>(layout, self.address, start + offset..start + offset + len, packed)
                }
            }
        }
    }

    /// The packed bytes from `offset` to `offset + len`, which lie within this buffer.
    #[inline(always)]
    pub fn slice(&self, offset: usize, len: usize) -> Buffer {
        self.check_range(offset, len);
        match self.detail {
            None => Buffer { address: self.address.wrapping_add(offset), len, detail: None },
            Some(_) => self.slice_in_detail(offset, len),
        }
    }

    #[inline(never)]
    fn slice_in_detail(&self, offset: usize, len: usize) -> Buffer {
        match self.spread() {
            None => Buffer { address: self.address.wrapping_add(offset), len, detail: self.detail.clone() },
            Some(_) if offset == 0 => Buffer { len, ..self.clone() },
            Some(spread) => {
                let spread = Spread { start: spread.start + offset, ..spread.clone() };
                Buffer { address: self.address, len, detail: Some(Arc::new(Detail::Spread(spread))) }
            }
        }
    }

    /// The bytes that `layout` selects around byte `origin` of a contiguous buffer. None if any lies outside.
    pub fn select(&self, origin: isize, layout: Layout) -> Option<Buffer> {
        let layout = layout.shift(origin)?;
        let (address, span) = (self.contiguous()?, layout.span());
        (span.start >= 0 && span.end as usize <= self.len)
            .then(|| Buffer::laid_out(address, layout, None, self.detail.clone()))
    }

    /// The address and length of each run of bytes, in packing order.
    pub fn runs(&self) -> impl Iterator<Item = (*mut u8, usize)> + '_ {
        let spread = self.spread().map(|spread| spread.layout.runs(spread.start..spread.start + self.len));
        let whole = (spread.is_none() && self.len > 0).then_some((0, self.len));
        whole.into_iter().chain(spread.into_iter().flatten()).map(|(at, len)| (self.address.wrapping_offset(at), len))
    }

    /// Copies as many bytes as the shorter of the two holds. If one is scattered and they overlap, which bytes arrive is
    /// unspecified.
    #[inline(always)]
    pub fn copy_from(&self, other: &Buffer) {
        match self.span().zip(other.span()) {
            Some((to, from)) => to.copy_from(from),
            None => self.copy_in_detail(other),
        }
    }

    /// [`copy_from`](Self::copy_from), into memory that other cores may have cached.
    #[inline]
    pub fn copy_as_chosen(&self, other: &Buffer, chooser: &StoreChooser) {
        match self.span().zip(other.span()) {
            Some((to, from)) => to.copy_as_chosen(from, chooser),
            None => self.copy_in_detail(other),
        }
    }

    #[inline(never)]
    fn copy_in_detail(&self, other: &Buffer) {
        let len = self.len.min(other.len);
        // SAFETY: both hold `len` bytes.
        unsafe {
            match (other.contiguous(), self.contiguous()) {
                (Some(from), Some(to)) => copy::copy_bytes(from, to, len),
                (Some(from), None) => self.unpack(0, from, len),
                (None, Some(to)) => other.pack(0, to, len),
                (None, None) => self.copy_in_stages(other, len),
            }
        }
    }

    #[inline(never)]
    fn copy_in_stages(&self, other: &Buffer, len: usize) {
        let mut stage = MaybeUninit::<[u8; STAGE]>::uninit();
        for offset in (0..len).step_by(STAGE) {
            let len = STAGE.min(len - offset);
            // SAFETY: the stage is ours, and holds `len` bytes.
            unsafe {
                other.pack(offset, stage.as_mut_ptr().cast(), len);
                self.unpack(offset, stage.as_ptr().cast(), len);
            }
        }
    }

    /// Fills `into` with the packed bytes from `offset` on.
    #[inline]
    pub fn read(&self, offset: usize, into: &mut [u8]) {
        // SAFETY: an exclusive slice is writable.
        unsafe { self.pack(offset, into.as_mut_ptr(), into.len()) }
    }

    /// Sets the packed bytes from `offset` on.
    #[inline]
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: a slice is readable, and the buffer's maker lets only writable memory come here.
        unsafe { self.unpack(offset, bytes.as_ptr(), bytes.len()) }
    }

    /// One `pread` into the first run of bytes.
    pub fn read_file(&self, file: BorrowedFd, offset: u64) -> rustix::io::Result<usize> {
        let Some((address, len)) = self.runs().next() else { return Ok(0) };
        // SAFETY: the run is ours, and only the kernel sees the slice.
        let run = unsafe { std::slice::from_raw_parts_mut(address.cast::<MaybeUninit<u8>>(), len) };
        rustix::io::pread(file, run, offset).map(|(filled, _)| filled.len())
    }

    /// One `pwrite` of the first run of bytes.
    pub fn write_file(&self, file: BorrowedFd, offset: u64) -> rustix::io::Result<usize> {
        let Some((address, len)) = self.runs().next() else { return Ok(0) };
        // SAFETY: as above.
        rustix::io::pwrite(file, unsafe { std::slice::from_raw_parts(address, len) }, offset)
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.len];
        self.read(0, &mut bytes);
        bytes
    }
}

impl Default for Buffer {
    fn default() -> Self {
        Buffer::empty()
    }
}
