//! How the ranks of a collective call learn of the first among them that has failed, by reducing one word.

use crate::base::error::{Class, Result};

/// The lowest rank whose step has failed, and how.
#[derive(Clone, Copy)]
pub struct Failure {
    pub rank: usize,
    pub class: Class,
}

impl Failure {
    /// The operand of a `rank` for a reduction that takes the maximum. It is 0 for a success.
    pub fn operand<T>(rank: usize, outcome: &Result<T>) -> u64 {
        outcome.as_ref().map_or_else(|error| !((rank as u64) << 32 | error.class() as u64), |_| 0)
    }

    /// `None` if no rank has failed.
    pub fn of(reduced: u64) -> Option<Failure> {
        let class = Class::ALL.get(!reduced as u32 as usize).copied().unwrap_or(Class::Other);
        (reduced != 0).then_some(Failure { rank: (!reduced >> 32) as usize, class })
    }
}
