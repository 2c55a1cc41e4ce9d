//! Collectives in a workspace that has a hierarchy, where no rank looks at the flags of all.
//!
//! Data that all ranks need is relayed along the tree. A block that has one reader gains nothing from that, so the
//! schedules of a small workspace move those, with a barrier in place of each wait. They use a second bank of flags and
//! chunks, whose reuse the barriers alone make safe: a rank that has passed one knows that all have read the round before.

use std::sync::atomic::Ordering::Relaxed;

use super::driver::Driver;
use super::hierarchy::Hierarchy;
use super::payload::Payload;
use super::relay::Relay;
use super::schedule::{Outcome, Schedule, Step};
use super::{Boxed, Workspace};
use crate::base::error::Result;
use crate::coll::collective::{Collective, copy};
use crate::coll::plan::{Algorithm, Ranks, plan};

impl Workspace {
    pub(super) async fn perform_in(
        &self,
        hierarchy: &Hierarchy,
        driver: Driver<'_>,
        call: &Collective,
    ) -> Result<Outcome> {
        self.check_not_abandoned(driver.signature)?;
        let (rank, place_of) = (self.rank, |rank: usize| usize::from(hierarchy.places[rank]));
        let payload = match (call, plan(call.shape(), Ranks { has_hierarchy: true, ..self.ranks() })) {
            (Collective::Barrier, _) => Payload::Nothing,
            (Collective::Bcast { data, root }, _) => {
                Payload::Bcast { data, root_place: place_of(*root), is_root: rank == *root }
            }
            (Collective::Allgather { send, receive }, _) => {
                copy(&receive.of(rank), send);
                Payload::allgather(hierarchy, rank, send, receive)
            }
            (Collective::Reduce { data, root }, Algorithm::Hierarchical) => {
                let kept = if root.is_none_or(|root| root == rank) { data.send.len() } else { 0 };
                Payload::Reduction { data, kept: 0..kept, root_place: root.map(place_of) }
            }
            (Collective::ReduceScatter { data, shares, .. }, Algorithm::Hierarchical) => {
                Payload::Reduction { data, kept: shares.of(rank), root_place: None }
            }
            // The others do not know how much a sender has until its first step.
            (Collective::Gather { .. }, _) | (_, Algorithm::Shared) => {
                return self.between_barriers(hierarchy, driver, &mut *self.schedule(call, Boxed)).await;
            }
            (Collective::Scatter { send, .. }, _) if send.each().is_some() => {
                return self.between_barriers(hierarchy, driver, &mut *self.schedule(call, Boxed)).await;
            }
            _ => {
                driver.tell_neighbours(hierarchy, driver.begin_among_neighbours(hierarchy, 0).await?, None);
                return Ok(Outcome::ByMessages);
            }
        };
        let told = Relay::perform(driver, hierarchy, &payload).await.inspect_err(|_| self.abandon(driver.signature))?;
        Ok(match (call, told) {
            (Collective::Bcast { data, root }, Some(sent)) => {
                Outcome::Done(driver.signature.unfilled(self.outer(*root), sent, data.len())?)
            }
            (_, Some(_)) => Outcome::ByMessages,
            (_, None) => Outcome::Done(0),
        })
    }

    async fn between_barriers(
        &self,
        hierarchy: &Hierarchy,
        driver: Driver<'_>,
        schedule: &mut (dyn Schedule + Send + '_),
    ) -> Result<Outcome> {
        let signature = driver.signature;
        loop {
            let (needs, number) = (schedule.next(self), self.rounds.load(Relaxed));
            self.rounds.store(number + 1, Relaxed);
            let step = Step { workspace: self, signature, number, room: needs.room, bank: self.size };
            schedule.write(step);
            let own = needs.sends.map_or(signature, |len| signature.with_own_size(len));
            self.memory.flag(step.bank + self.rank, number).set(number, [own.word, own.size]);
            schedule.meanwhile(step);
            Relay::perform(driver, hierarchy, &Payload::Nothing).await.inspect_err(|_| self.abandon(signature))?;
            if let Some(outcome) = schedule.read(step)? {
                return Ok(outcome);
            }
        }
    }
}
