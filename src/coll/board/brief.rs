//! The shortcut for a blocking barrier, broadcast or reduction of one step.
//!
//! It takes the same step as the general algorithm, which other ranks may be running, but inlines into its entry point
//! and builds no future unless the wait is long. That halves the time that two cores need for such a call.

use std::ops::Range;

use super::algorithms::STEP_COST;
use super::{Board, Pen, Step};
use crate::coll::collective::Collective;
use crate::coll::tree::{Evaluation, Tree};
use crate::error::Result;
use crate::worker::block_on;

impl Board {
    #[inline(always)]
    pub fn is_brief(&self, collective: &Collective) -> bool {
        match collective {
            Collective::Barrier => true,
            Collective::Bcast { data, .. } => data.len() <= STEP_COST,
            Collective::Reduce { data, .. } => {
                data.send.len() <= STEP_COST && self.suits(collective) && self.reads_all(data, false)
            }
            _ => false,
        }
    }
}

impl Pen<'_> {
    /// Runs a collective that [is brief](Board::is_brief).
    #[inline(always)]
    pub fn perform_brief(self, collective: &Collective) -> Result<()> {
        let Board { rank: me, size, ref scratch, .. } = *self.board;
        match collective {
            Collective::Bcast { data, root } => {
                let step = self.open_now(data.len())?;
                if me == *root {
                    self.area(step, me).copy_from(data);
                    self.post(step);
                } else {
                    self.post(step);
                    self.wait_now(step, *root..root + 1)?;
                    data.copy_from(&self.area(step, *root));
                }
            }
            Collective::Reduce { data, root } => {
                let step = self.open_now(data.send.len())?;
                self.notice(step, me).copy_from(&data.send);
                self.post(step);
                if root.is_none_or(|root| root == me) {
                    self.wait_now(step, 0..size)?;
                    self.heard_all(step);
                    let operand = |rank| if rank == me { data.send.clone() } else { self.notice(step, rank) };
                    let middle = |ranks: &Range<usize>| Tree::new(size).middle(ranks);
                    Evaluation { reducer: &data.reducer, middle, operand, scratch }.run(0..size, &data.receive)?;
                }
            }
            _ => {
                let step = self.open_now(0)?;
                self.post(step);
                self.wait_now(step, 0..size)?;
                self.heard_all(step);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn open_now(self, len: usize) -> Result<Step> {
        self.try_open(len).or_else(|_| self.open_slowly(len))
    }

    #[inline(never)]
    fn open_slowly(self, len: usize) -> Result<Step> {
        block_on(self.open(len))
    }

    #[inline(always)]
    fn wait_now(mut self, step: Step, mut ranks: Range<usize>) -> Result<()> {
        if self.skip_posted(step.number, step.stamp, &mut ranks, &mut { self.spins }) {
            return Ok(());
        }
        self.spins = 0;
        self.wait_slowly(step, ranks)
    }

    #[inline(never)]
    fn wait_slowly(self, step: Step, ranks: Range<usize>) -> Result<()> {
        block_on(self.wait(step, ranks))
    }
}
