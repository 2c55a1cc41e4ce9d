//! Takes a schedule through its steps: as a future, or for a blocking call in line.

use std::future::poll_fn;
use std::ops::Range;
use std::pin::pin;
use std::task::Poll;

use super::flags::{STEP_MASK, Seen};
use super::hierarchy::Hierarchy;
use super::schedule::{Needs, Outcome, Schedule, Step, place_for};
use super::traffic;
use super::workspace::Workspace;
use crate::base::error::Result;
use crate::coll::signature::Signature;
use crate::completion::poll_again;
use crate::worker::SPINS;

/// One call's use of a workspace.
#[derive(Clone, Copy)]
pub struct Driver<'a> {
    pub workspace: &'a Workspace,
    pub signature: Signature,
    history: u64,
}

/// A wait for some ranks to take a step that this rank has taken.
pub struct Wait<'a> {
    workspace: &'a Workspace,
    step: u64,
    stamp: u64,
    ranks: Range<usize>,
    /// Whether their data for the step is going to be read.
    is_for_data: bool,
}

impl<'a> Driver<'a> {
    #[inline(always)]
    pub fn new(workspace: &'a Workspace, signature: Signature) -> Self {
        Driver { workspace, signature, history: workspace.record(signature) }
    }

    pub async fn perform(self, schedule: &mut (dyn Schedule + Send + '_)) -> Result<Outcome> {
        loop {
            let needs = schedule.next(self.workspace);
            let step = loop {
                match self.try_begin(needs.room) {
                    Ok(step) => break step,
                    Err(wait) => wait.finish().await?,
                }
            };
            schedule.write(step);
            let (wait, for_all) = self.set_flag(step, needs);
            schedule.meanwhile(step);
            if let Some(wait) = wait.spin(self.signature.is_nonblocking()) {
                wait.finish().await?;
            }
            if let Some(outcome) = self.read(schedule, step, for_all)? {
                return Ok(outcome);
            }
        }
    }

    /// [`perform`](Self::perform) with no future, except for a long wait, which goes to `block_on`.
    #[inline(always)]
    pub fn run(self, mut schedule: impl Schedule, block_on: impl Fn(Wait) -> Result<()>) -> Result<Outcome> {
        loop {
            let needs = schedule.next(self.workspace);
            let step = loop {
                match self.try_begin(needs.room) {
                    Ok(step) => break step,
                    Err(wait) => block_on(wait)?,
                }
            };
            schedule.write(step);
            let (wait, for_all) = self.set_flag(step, needs);
            schedule.meanwhile(step);
            if let Some(wait) = wait.spin(false) {
                block_on(wait)?;
            }
            if let Some(outcome) = self.read(&mut schedule, step, for_all)? {
                return Ok(outcome);
            }
        }
    }

    #[inline(always)]
    fn try_begin(self, room: usize) -> std::result::Result<Step<'a>, Wait<'a>> {
        let Driver { workspace, signature, .. } = self;
        match workspace.cursor.try_begin(place_for(room)) {
            Ok(number) => Ok(Step { workspace, signature, number, room, bank: 0 }),
            Err(step) => {
                std::hint::cold_path();
                let stamp = workspace.memory.flag(workspace.rank, step).stamp();
                Err(Wait { workspace, step, stamp, ranks: 0..workspace.size, is_for_data: false })
            }
        }
    }

    /// Gives the wait that follows, and whether that is for all ranks.
    #[inline(always)]
    fn set_flag(self, Step { number: step, .. }: Step, Needs { sends, awaited, .. }: Needs) -> (Wait<'a>, bool) {
        let (workspace, stamp) = (self.workspace, self.history | step & STEP_MASK);
        workspace.set_flag(step, stamp, self.signed(sends), &workspace.others);
        let for_all = awaited == (0..workspace.size);
        (Wait { workspace, step, stamp, ranks: awaited, is_for_data: true }, for_all)
    }

    #[inline(always)]
    fn signed(self, sends: Option<usize>) -> Signature {
        sends.map_or(self.signature, |len| self.signature.with_own_size(len))
    }

    #[inline(always)]
    fn read(self, schedule: &mut (impl Schedule + ?Sized), step: Step, has_seen_all: bool) -> Result<Option<Outcome>> {
        if has_seen_all {
            self.workspace.cursor.note_cleared(step.number);
        }
        schedule.read(step)
    }
}

/// The parts of a step in a large workspace, where only a rank's neighbours read its flags.
impl<'a> Driver<'a> {
    pub async fn begin_among_neighbours(self, hierarchy: &Hierarchy, room: usize) -> Result<Step<'a>> {
        loop {
            let Wait { workspace, step, stamp, .. } = match self.try_begin(room) {
                Ok(step) => return Ok(step),
                Err(wait) => wait,
            };
            for rank in hierarchy.neighbours(workspace.cursor.next_step()).iter().map(|&rank| usize::from(rank)) {
                self.finish(Wait { workspace, step, stamp, ranks: rank..rank + 1, is_for_data: false }).await?;
            }
            workspace.cursor.note_cleared(step);
        }
    }

    pub fn tell_neighbours(self, hierarchy: &Hierarchy, Step { number: step, .. }: Step, sends: Option<usize>) {
        let doorbells = &self.workspace.others[..hierarchy.neighbours(step).len()];
        self.workspace.set_flag(step, self.history | step & STEP_MASK, self.signed(sends), doorbells);
    }

    pub async fn wait_for(self, Step { number: step, .. }: Step<'_>, rank: usize) -> Result<()> {
        let (workspace, stamp) = (self.workspace, self.history | step & STEP_MASK);
        self.finish(Wait { workspace, step, stamp, ranks: rank..rank + 1, is_for_data: true }).await
    }

    /// The awaited rank may itself be waiting for one that has failed or given up, so that ends the wait too.
    async fn finish(self, wait: Wait<'_>) -> Result<()> {
        let Some(wait) = wait.spin(self.signature.is_nonblocking()) else { return Ok(()) };
        let mut finished = pin!(wait.finish());
        poll_fn(|context| {
            let trouble = self.workspace.health_of_all().and(self.workspace.check_not_abandoned(self.signature));
            match finished.as_mut().poll(context) {
                Poll::Pending if trouble.is_err() => Poll::Ready(trouble),
                outcome => outcome,
            }
        })
        .await
    }
}

impl Wait<'_> {
    #[inline(always)]
    fn look(&self, rank: usize) -> Seen {
        if rank == self.workspace.rank {
            Seen::Set
        } else {
            let flag = self.workspace.memory.flag(rank, self.step);
            let seen = flag.look(self.stamp);
            if seen == Seen::Set {
                traffic::note_read(flag.data(), 1);
            }
            seen
        }
    }

    /// Gives what is left of the wait after a short spin, or with `at_once` without one. That includes any mismatch.
    #[inline(always)]
    fn spin(self, at_once: bool) -> Option<Self> {
        let (mut rank, end) = (self.ranks.start, self.ranks.end);
        let mut spins = if at_once || self.workspace.oversubscribed { 0 } else { SPINS };
        while rank < end {
            if self.look(rank) == Seen::Set {
                rank += 1;
            } else if spins > 0 {
                spins -= 1;
                std::hint::spin_loop();
            } else {
                std::hint::cold_path();
                return Some(Wait { ranks: rank..end, ..self });
            }
        }
        None
    }

    pub fn finish(mut self) -> impl Future<Output = Result<()>> {
        poll_fn(move |context| {
            while let Some(rank) = self.ranks.clone().next() {
                // A flag that was set before its rank failed still counts.
                let health = self.workspace.health(rank);
                match self.look(rank) {
                    Seen::Set => {}
                    Seen::Differs => self.workspace.compare(rank, self.step, self.is_for_data)?,
                    Seen::NotYet => {
                        health?;
                        poll_again(context.waker());
                        return Poll::Pending;
                    }
                }
                self.ranks.start += 1;
            }
            if !self.is_for_data && self.workspace.is_small() {
                self.workspace.cursor.note_cleared(self.step);
            }
            Poll::Ready(Ok(()))
        })
    }
}
