//! Combines a value from each of many processes at the first of them, through the launcher.
//!
//! The values go up a tree. Each level takes a fence, which costs far more than a get, so the tree is wide: up to 64
//! members need one level, and up to 4,096 two. A member puts one value at most, and gets fewer than 64 at each level.

use super::rank::Rank;
use super::{Launcher, damaged};
use crate::base::error::Result;

/// The most values that are combined at one level.
pub const WIDEST: usize = 64;

/// What a run of consecutive members have to say.
pub trait Summary {
    fn encode(self) -> Vec<u8>;

    /// Adds the encoded summary of the members that follow. `None` if it is damaged.
    fn append(&mut self, next: &[u8]) -> Option<()>;
}

pub struct Reduction<'a, S> {
    launcher: &'a Launcher,
    key: &'static str,
    members: usize,
    /// The least that needs no more levels than the widest tree.
    width: usize,
    /// This process's place among the members and what it has combined, until it puts that.
    held: Option<(usize, S)>,
}

impl<'a, S: Summary> Reduction<'a, S> {
    /// All processes call this, and a fence has to follow. One that is a member gives its place and its value.
    pub fn begin(launcher: &'a Launcher, key: &'static str, members: usize, own: Option<(usize, S)>) -> Result<Self> {
        let levels = (members.max(2) - 1).ilog(WIDEST) + 1;
        let width = (2..WIDEST).find(|width| width.pow(levels) >= members).unwrap_or(WIDEST);
        let mut reduction = Reduction { launcher, key, members, width, held: own };
        reduction.put_unless_leading(width).map(|()| reduction)
    }

    /// The first of each `span` members combines their values.
    fn put_unless_leading(&mut self, span: usize) -> Result<()> {
        let handed_up = self.held.take_if(|(place, _)| *place % span != 0);
        handed_up.map_or(Ok(()), |(_, summary)| self.launcher.put(self.key, &summary.encode()))
    }

    /// All processes call this, after that fence. It takes another for each level but the first. The first member gets
    /// the result.
    pub fn finish(mut self, rank_of: impl Fn(usize) -> Rank) -> Result<Option<S>> {
        let mut stride = 1;
        loop {
            let span = stride * self.width;
            if let Some((place, summary)) = &mut self.held {
                for child in (*place + stride..self.members.min(*place + span)).step_by(stride).map(&rank_of) {
                    summary.append(&self.launcher.get(child, self.key)?).ok_or_else(|| damaged(child, self.key))?;
                }
            }
            if span >= self.members {
                return Ok(self.held.map(|(_, summary)| summary));
            }
            self.put_unless_leading(span * self.width)?;
            self.launcher.fence(&mut || ())?;
            stride = span;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::launch::mock::MockJob;

    impl Summary for Vec<u8> {
        fn encode(self) -> Vec<u8> {
            self
        }

        fn append(&mut self, next: &[u8]) -> Option<()> {
            self.extend(next);
            Some(())
        }
    }

    #[test]
    fn the_first_member_gets_all_values_in_order() {
        for (members, levels) in [(1, 1), (2, 1), (64, 1), (65, 2), (100, 2), (4096, 2), (4097, 3)] {
            // Rank 0 is no member.
            let outcomes = MockJob::new(vec![0; members + 1], false).run(|launcher| {
                let own = launcher.me().index().checked_sub(1).map(|place| (place, vec![place as u8]));
                let reduction = Reduction::begin(launcher, "key", members, own)?;
                launcher.fence(&mut || ())?;
                reduction.finish(|place| Rank(place as u32 + 1))
            });
            assert_eq!(outcomes[1].value, Some((0..members).map(|place| place as u8).collect()));
            assert_eq!(outcomes.iter().filter(|outcome| outcome.value.is_some()).count(), 1);
            assert_eq!(outcomes[0].fences, levels);
        }
    }
}
