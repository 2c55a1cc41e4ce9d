//! Collectives in a large workspace, where no rank wakes all the others.
//!
//! It has two banks of flags and chunks, each with steps of its own. Data that all ranks need is relayed along the
//! hierarchy, in the tree's bank. The other bank serves the schedules of a small workspace, for blocks that have one
//! reader, and for short data where ranks share cores. Every call takes a step in the tree's bank, so that ranks which
//! disagree about the bank find out.

use super::driver::Driver;
use super::hierarchy::Hierarchy;
use super::payload::Payload;
use super::relay::Relay;
use super::schedule::{Outcome, Schedule};
use super::{Boxed, Workspace};
use crate::base::error::Result;
use crate::coll::collective::{Collective, copy};
use crate::coll::plan::{Algorithm, plan};
use crate::coll::signature::Signature;

impl Workspace {
    pub(super) async fn perform_in(
        &self,
        hierarchy: &Hierarchy,
        signature: Signature,
        call: &Collective,
    ) -> Result<Outcome> {
        let (direct, in_tree) = Driver::of_both_banks(self, signature);
        self.check_not_abandoned(signature, self.tree_cursor.next_step())?;
        let algorithm = plan(call.shape(), self.large_ranks());
        let Some(payload) = self.payload_of(hierarchy, call).filter(|_| algorithm == Algorithm::Hierarchical) else {
            let mut schedule = self.schedule(call, algorithm, Boxed);
            if matches!(call, Collective::Alltoall { .. }) && algorithm == Algorithm::Shared && self.follows_machine {
                return between_barriers(direct, in_tree, hierarchy, &mut *schedule).await;
            }
            in_tree.tell_neighbours(hierarchy, in_tree.begin_among_neighbours(hierarchy, 0).await?, None);
            return direct.perform(&mut *schedule).await;
        };
        if let Collective::Allgather { send, receive } = call {
            copy(&receive.of(self.rank), send);
        }
        Ok(match (call, Relay::perform(in_tree, hierarchy, &payload).await?) {
            (Collective::Bcast { data, root }, Some(sent)) => {
                Outcome::Done(signature.unfilled(self.outer(*root), sent, data.len())?)
            }
            (_, Some(_)) => Outcome::ByMessages,
            (_, None) => Outcome::Done(0),
        })
    }

    fn payload_of<'a>(&self, hierarchy: &'a Hierarchy, call: &'a Collective) -> Option<Payload<'a>> {
        let (rank, place_of) = (self.rank, |rank: usize| usize::from(hierarchy.places[rank]));
        Some(match call {
            Collective::Barrier => Payload::Nothing,
            Collective::Bcast { data, root } => {
                Payload::Bcast { data, root_place: place_of(*root), is_root: rank == *root }
            }
            Collective::Allgather { send, receive } => Payload::allgather(hierarchy, rank, send, receive),
            Collective::Reduce { data, root } => {
                let kept = if root.is_none_or(|root| root == rank) { data.send.len() } else { 0 };
                Payload::Reduction { data, kept: 0..kept, root_place: root.map(place_of) }
            }
            Collective::ReduceScatter { data, shares, .. } => {
                Payload::Reduction { data, kept: shares.of(rank), root_place: None }
            }
            _ => return None,
        })
    }
}

/// Takes a schedule in which all ranks wait for all through its steps, with a barrier along the tree for each wait.
async fn between_barriers(
    direct: Driver<'_>,
    in_tree: Driver<'_>,
    hierarchy: &Hierarchy,
    schedule: &mut (dyn Schedule + Send + '_),
) -> Result<Outcome> {
    loop {
        let (step, _) = direct.take_step(schedule).await?;
        Relay::perform(in_tree, hierarchy, &Payload::Nothing).await?;
        if let Some(outcome) = direct.read(schedule, step, true)? {
            return Ok(outcome);
        }
    }
}
