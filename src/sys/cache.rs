//! Steering the caches. The hints, which move lines between cores before they are needed, never fault.

pub const LINE: usize = 64;
/// So much data would push everything else out of a core's share of the caches, its own start included.
pub const BEYOND_CACHE: usize = 8 << 20;

/// Fetches a line that we are about to read.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    // SAFETY: a hint accesses no memory.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetcht0 [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// Takes a line that we are about to write away from the cores that have read it.
#[inline(always)]
pub fn prefetch_to_write(address: *const u8) {
    // SAFETY: a hint accesses no memory.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// [`prefetch_to_write`] for each line of `len` bytes.
#[inline(always)]
pub fn prefetch_all_to_write(address: *const u8, len: usize) {
    let mut offset = 0;
    while offset < len {
        prefetch_to_write(address.wrapping_add(offset));
        offset += LINE;
    }
}

/// Copies to memory without first reading what it overwrites, and without keeping it in the caches. The `memcpy` of
/// other processors finds out by itself when that is better.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
pub unsafe fn copy_past_cache(from: *const u8, to: *mut u8, len: usize) {
    let head = to.align_offset(LINE).min(len);
    let tail = if cfg!(target_arch = "x86_64") { len - (len - head) % LINE } else { head };
    // SAFETY: the three parts make up the caller's ranges, and the middle one is whole lines of the destination.
    unsafe {
        from.copy_to_nonoverlapping(to, head);
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};
            for line in (head..tail).step_by(LINE) {
                let words = from.add(line).cast::<[__m128i; 4]>().read_unaligned();
                (0..4).for_each(|index| _mm_stream_si128(to.add(line).cast::<__m128i>().add(index), words[index]));
            }
            _mm_sfence();
        }
        from.add(tail).copy_to_nonoverlapping(to.add(tail), len - tail);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_past_the_cache_moves_just_its_bytes() {
        let from = Vec::from_iter(1..=255);
        for (start, len) in (0..70).flat_map(|start| (0..255).map(move |len| (start, len))) {
            let mut to = [0; 400];
            // SAFETY: both arrays are long enough.
            unsafe { copy_past_cache(from.as_ptr(), to.as_mut_ptr().add(start), len) };
            assert_eq!(to[start..start + len], from[..len]);
            assert_eq!(to.iter().filter(|&&byte| byte != 0).count(), len);
        }
    }
}
