//! How a parallel file system spreads a file over its servers.
//!
//! Such a system locks and caches whole stripes, so two nodes that write to one take it from each other again and again.

use std::os::fd::BorrowedFd;

use rustix::fs::{fgetxattr, fstat};

/// Aggregators never share a page of the usual size, on any file system.
pub const LEAST_UNIT: usize = 4096;
const GREATEST_UNIT: usize = 1 << 30;

/// What is known of a file's stripes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stripes {
    /// The bytes of a stripe.
    pub unit: Option<usize>,
    /// How many servers take the stripes in turn.
    pub factor: Option<usize>,
}

impl Stripes {
    /// Leaves out a value that no file system has.
    pub fn new(unit: Option<usize>, factor: Option<usize>) -> Stripes {
        let is_unit = |unit: &usize| (1..=GREATEST_UNIT).contains(unit) && unit.is_multiple_of(LEAST_UNIT);
        Stripes { unit: unit.filter(is_unit), factor: factor.filter(|&factor| factor > 0) }
    }

    /// Fills in what this does not know from `other`.
    pub fn or(self, other: Stripes) -> Stripes {
        Stripes { unit: self.unit.or(other.unit), factor: self.factor.or(other.factor) }
    }

    /// The layout that Lustre reports for a file, if it is on Lustre.
    pub fn of_lustre(file: BorrowedFd) -> Stripes {
        // This is the most that an extended attribute holds.
        let mut layout = vec![0; 64 << 10];
        let len = fgetxattr(file, c"lustre.lov", &mut layout[..]).unwrap_or(0);
        Stripes::from_lustre_layout(&layout[..len])
    }

    /// Reads a `lov_user_md` of version 1 or 3. A progressive layout has no one stripe size, and gives nothing.
    fn from_lustre_layout(layout: &[u8]) -> Stripes {
        const MAGICS: [u32; 2] = [0x0bd1_0bd0, 0x0bd3_0bd0];
        let word = |offset: usize| Some(u32::from_le_bytes(*layout.get(offset..)?.first_chunk()?));
        let field = |offset| word(0).filter(|magic| MAGICS.contains(magic)).and(word(offset));
        Stripes::new(field(24).map(|size| size as usize), field(28).map(|count| usize::from(count as u16)))
    }

    /// The size in which the file system prefers to be accessed. On GPFS that is the block that it stripes and locks.
    pub fn of_blocks(file: BorrowedFd) -> Stripes {
        Stripes::new(fstat(file).ok().map(|status| status.st_blksize as usize), None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_lustre_layout_gives_stripes() {
        let read = |magic: u32, words: usize| {
            let layout = [magic, 1, 7, 0, 9, 0, 1 << 20, 3 << 16 | 12];
            Stripes::from_lustre_layout(&layout.map(u32::to_le_bytes).concat()[..4 * words])
        };
        assert_eq!(read(0x0bd1_0bd0, 8), Stripes { unit: Some(1 << 20), factor: Some(12) });
        assert_eq!([read(0x0bd6_0bd0, 8), read(0x0bd3_0bd0, 6), read(0, 0)], [Stripes::default(); 3]);
    }
}
