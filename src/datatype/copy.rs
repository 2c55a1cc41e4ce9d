//! The copy kernels: they move a layout's bytes to or from packed memory, with one loop for each class of block size.

use std::ops::Range;
use std::ptr::copy;

use super::layout::Layout;
use super::walk::Piece;
use crate::sys::cache::{LINE, prefetch, prefetch_to_write};

/// Records are copied field by field, in batches of this many bytes, which stay in the first-level cache.
const BATCH: usize = 4096;

/// Copies the packed bytes in `range` from the layout at `origin` to `packed` if `PACK`, and back if not.
///
/// # Safety
/// The layout's bytes around `origin`, and `range.len()` bytes at `packed`, are valid.
pub(super) unsafe fn transfer<const PACK: bool>(
    layout: &Layout,
    origin: *mut u8,
    range: Range<usize>,
    mut packed: *mut u8,
) {
    for piece in layout.pieces(range) {
        // SAFETY: a piece lies within the layout, and the sizes of the pieces add up to the length of the range.
        unsafe {
            match piece {
                Piece::Strided { offset, block, count, stride, rows, pitch } => {
                    for row in 0..rows {
                        let spread = origin.wrapping_offset(offset + row as isize * pitch);
                        row_of_blocks::<PACK>(spread, stride, packed.add(row * count * block), block, count)
                    }
                }
                Piece::Scattered { offset, block, offsets } => {
                    let base = origin.wrapping_offset(offset);
                    let places = offsets.iter().enumerate().map(|(i, &at)| (base.offset(at), packed.add(i * block)));
                    blocks::<PACK>(block, places)
                }
                Piece::Records { offset, fields, size, count, stride } => {
                    records::<PACK>(origin.wrapping_offset(offset), stride, packed, fields, size, count)
                }
            }
            packed = packed.add(piece.size());
        }
    }
}

/// # Safety
/// The fields of `count` records, `stride` apart, are valid at `spread`, and so are `count * size` bytes at `packed`.
unsafe fn records<const PACK: bool>(
    spread: *mut u8,
    stride: isize,
    packed: *mut u8,
    fields: &[Layout],
    size: usize,
    count: usize,
) {
    let batch = (BATCH / size).max(1);
    for first in (0..count).step_by(batch) {
        let (record, count) = (spread.wrapping_offset(first as isize * stride), batch.min(count - first));
        let mut packed = packed.wrapping_add(first * size);
        for field in fields {
            let spread = record.wrapping_offset(field.offset);
            // SAFETY: these are the places of one field in records that the caller vouches for.
            unsafe {
                match count {
                    1 => blocks::<PACK>(field.size, std::iter::once((spread, packed))),
                    _ => strided::<PACK>(spread, stride, packed, size, field.size, count),
                }
            }
            packed = packed.wrapping_add(field.size);
        }
    }
}

/// Packed memory is usually in another core's cache, and small moves do not reach far enough ahead to hide the wait for
/// it. So the lines of the next batch are asked for before each batch is copied.
///
/// # Safety
/// As for [`strided`], with the blocks at `packed` adjacent.
unsafe fn row_of_blocks<const PACK: bool>(spread: *mut u8, stride: isize, packed: *mut u8, block: usize, count: usize) {
    const PREFETCHED: usize = 512;
    let batch = if block > 128 || count * block <= PREFETCHED { count } else { PREFETCHED / block };
    let mut first = 0;
    while first < count {
        let end = count.min(first + batch);
        for line in (end * block..count.min(end + batch) * block).step_by(LINE) {
            (if PACK { prefetch_to_write } else { prefetch })(packed.wrapping_add(line));
        }
        let (spread, packed) = (spread.wrapping_offset(first as isize * stride), packed.wrapping_add(first * block));
        // SAFETY: these are some of the caller's blocks.
        unsafe { strided::<PACK>(spread, stride, packed, block, block, end - first) };
        first = end;
    }
}

/// # Safety
/// `count` blocks are valid on each side: `stride` apart at `spread`, and `step` apart at `packed`.
#[inline(always)]
unsafe fn strided<const PACK: bool>(
    spread: *mut u8,
    stride: isize,
    packed: *mut u8,
    step: usize,
    block: usize,
    count: usize,
) {
    // SAFETY: the caller vouches for each place.
    unsafe { blocks::<PACK>(block, (0..count).map(|i| (spread.offset(i as isize * stride), packed.add(i * step)))) }
}

/// Copies `size` bytes between each spread place and its packed place. Small sizes take one move of a fixed width, or
/// two that overlap.
///
/// # Safety
/// `size` bytes are valid at each place.
#[inline(always)]
unsafe fn blocks<const PACK: bool>(size: usize, places: impl Iterator<Item = (*mut u8, *mut u8)>) {
    let moves = places.map(|(spread, packed)| if PACK { (spread, packed) } else { (packed, spread) });
    macro_rules! each {
        ($width:expr $(, $second:expr)?) => {
            for (from, to) in moves {
                // SAFETY: each move ends at or before `size`.
                unsafe {
                    copy(from, to, $width);
                    $(copy(from.add($second), to.add($second), $width);)?
                }
            }
        };
    }
    match size {
        1 => each!(1),
        2..4 => each!(2, size - 2),
        4 => each!(4),
        5..8 => each!(4, size - 4),
        8 => each!(8),
        9..16 => each!(8, size - 8),
        16 => each!(16),
        17..=32 => each!(16, size - 16),
        33..=64 => each!(32, size - 32),
        65..=128 => each!(64, size - 64),
        // SAFETY: the caller vouches for each place.
        _ => moves.for_each(|(from, to)| unsafe { crate::sys::copy::copy(from, to, size) }),
    }
}

/// `memmove`, without the call for up to 32 bytes: two moves that may overlap cover each range of sizes.
///
/// # Safety
/// As for [`std::ptr::copy`], except that the pointers may be null when `len` is 0.
#[inline(always)]
pub unsafe fn copy_bytes(from: *const u8, to: *mut u8, len: usize) {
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
        } else if len > 32 {
            crate::sys::copy::copy(from, to, len);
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
