//! The ranks that a program picks from a group, one by one or as ranges, and the checks on them.

use super::Group;
use crate::base::error::Result;
use crate::base::leniency::{self, Bending};
use crate::error;

#[derive(Clone, Copy, Debug)]
pub enum Selection<'a> {
    Ranks(&'a [i32]),
    /// Triplets of first rank, last rank and stride.
    Ranges(&'a [[i32; 3]]),
}

impl Selection<'_> {
    /// Which of the ranks of `group` are selected. Fails unless all are valid and, if they must be `distinct`, none is
    /// selected twice.
    pub(super) fn mark(self, group: &Group, distinct: bool) -> Result<Vec<bool>> {
        let argument = if matches!(self, Selection::Ranks(_)) { "ranks" } else { "ranges" };
        let mut selected = vec![false; group.size()];
        for entry in 0..self.entries() {
            let [first, last, stride] = self.triplet(entry);
            if stride == 0 || (last - first).signum() == -stride.signum() {
                return Err(error!(
                    Arg,
                    "ranges[{entry}] has stride {stride}, which never leads from {first} to {last}"
                ));
            }
            for rank in self.entry(entry) {
                let rank = group.check_rank(format_args!("a rank in {argument}[{entry}]"), rank)?;
                let repeated = std::mem::replace(&mut selected[rank], true);
                if repeated && !distinct {
                    leniency::accept(Bending::RepeatedRank);
                } else if repeated {
                    return Err(error!(
                        Rank,
                        "{argument}[{entry}] repeats rank {rank}, but the ranks must be distinct"
                    ));
                }
            }
        }
        Ok(selected)
    }

    /// The ranks in order, once `mark` has accepted them.
    pub(super) fn ranks(self) -> impl Iterator<Item = usize> {
        (0..self.entries()).flat_map(move |entry| self.entry(entry)).map(|rank| rank as usize)
    }

    fn entries(self) -> usize {
        match self {
            Selection::Ranks(ranks) => ranks.len(),
            Selection::Ranges(ranges) => ranges.len(),
        }
    }

    fn triplet(self, entry: usize) -> [i64; 3] {
        match self {
            Selection::Ranks(ranks) => [ranks[entry], ranks[entry], 1],
            Selection::Ranges(ranges) => ranges[entry],
        }
        .map(i64::from)
    }

    fn entry(self, entry: usize) -> impl Iterator<Item = i64> {
        let [first, last, stride] = self.triplet(entry);
        (0..=(last - first) / stride).map(move |step| first + step * stride)
    }
}
