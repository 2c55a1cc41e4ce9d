//! The number by which a program's handle names a request.

pub(super) const INDEX_BITS: u32 = 23;
const GENERATION_BITS: u32 = 7;

/// A request's name in 30 bits: its record's index, under a generation that changes with each use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(pub u32);

impl Key {
    /// The key of every request that was complete when it began.
    pub const DONE: Key = Key(1 << INDEX_BITS);

    /// What a record that is not in use holds: no key equals it.
    #[inline(always)]
    pub(super) fn retired(key: u32) -> u32 {
        key | 1 << 31
    }

    #[inline(always)]
    pub(super) fn renewed(key: u32) -> u32 {
        key.wrapping_add(1 << INDEX_BITS) & ((1 << (INDEX_BITS + GENERATION_BITS)) - 1)
    }
}
