//! One call on the ranks of one group, and its phases within a node.

use super::collective::Collective;
use super::messages;
use super::plan::Ranks;
use super::point_to_point::PointToPoint;
use super::shared::{Outcome, Workspace};
use super::signature::Signature;
use super::subteam::{Matching, Subteam};
use crate::base::error::Result;
use crate::group::Layout;

pub struct Call<'a, P> {
    pub p2p: &'a P,
    pub layout: &'a Layout,
    /// The workspace of this rank's node, if there is one and it is this call's turn.
    pub workspace: Option<&'a Workspace>,
    pub signature: Signature,
    pub matching: Matching,
}

impl<'a, P: PointToPoint> Call<'a, P> {
    #[inline]
    pub fn everyone(&self) -> Subteam<'a, P> {
        Subteam::whole(self.p2p, matches!(self.layout, Layout::OneNode), self.signature, self.matching)
    }

    /// The ranks on this node.
    pub fn local(&self) -> Subteam<'a, P> {
        match self.layout {
            Layout::OneNode => self.everyone(),
            Layout::Apart => self.everyone().of(&[0], 0),
            Layout::Nodes(nodes) => {
                let (ranks, place) = nodes.around(self.p2p.rank());
                self.everyone().of(ranks, place).on_one_node()
            }
        }
    }

    pub fn ranks(&self) -> Ranks {
        let ranks = self.everyone().ranks();
        match self.layout {
            Layout::OneNode => Ranks { have_workspace: self.workspace.is_some(), ..ranks },
            Layout::Apart => ranks,
            Layout::Nodes(nodes) => Ranks {
                nodes: nodes.count(),
                fewest_on_node: nodes.smallest,
                most_on_node: nodes.largest,
                in_rank_order: nodes.in_rank_order,
                ..ranks
            },
        }
    }

    /// Runs a collective among the [`local`](Self::local) ranks, and gives the unfilled bytes.
    pub async fn within_node(&self, collective: &Collective) -> Result<usize> {
        let outcome = match self.workspace {
            Some(workspace) => workspace.perform(self.signature, collective).await?,
            None => Outcome::ByMessages,
        };
        send_the_rest(&self.local(), collective, outcome).await
    }
}

/// Moves by messages what a workspace has left to them.
pub async fn send_the_rest<P: PointToPoint>(
    team: &Subteam<'_, P>,
    collective: &Collective,
    outcome: Outcome,
) -> Result<usize> {
    let (rest, so_far) = match &outcome {
        Outcome::Done(unfilled) => return Ok(*unfilled),
        Outcome::ByMessages => (collective, Ok(0)),
        Outcome::Partly(part) => (&part.0, part.1.clone()),
    };
    Ok(messages::perform(team, rest).await? + so_far?)
}
