//! One call on the ranks of one group: picks the interpreter that their placement calls for.

use super::board::Board;
use super::collective::Collective;
use super::net::Net;
use super::party::{Party, Tagging};
use super::signature::Signature;
use super::{messages, nodes};
use crate::error::Result;
use crate::group::Layout;

pub struct Call<'a, N> {
    pub net: &'a N,
    pub layout: &'a Layout,
    /// The board of this rank's node, if there is one and it is this call's turn.
    pub board: Option<&'a Board>,
    pub signature: Signature,
    pub tagging: Tagging,
}

impl<'a, N: Net> Call<'a, N> {
    pub fn everyone(&self) -> Party<'a, N> {
        Party::whole(self.net, self.signature, self.tagging)
    }

    /// The ranks on this node.
    pub fn neighbours(&self) -> Party<'a, N> {
        match self.layout {
            Layout::OneNode => self.everyone(),
            Layout::Apart => self.everyone().of(&[0], 0),
            Layout::Nodes(nodes) => {
                let (ranks, place) = nodes.around(self.net.rank());
                self.everyone().of(ranks, place)
            }
        }
    }

    pub async fn perform(&self, collective: &Collective) -> Result<()> {
        match self.layout {
            Layout::OneNode => self.within_node(collective).await,
            Layout::Nodes(layout) if nodes::suits(layout, collective) => {
                Box::pin(nodes::perform(self, layout, collective)).await
            }
            _ => messages::perform(&self.everyone(), collective).await,
        }
    }

    /// Runs a collective among the [`neighbours`](Self::neighbours).
    pub async fn within_node(&self, collective: &Collective) -> Result<()> {
        match self.board {
            Some(board) if board.suits(collective) => return board.begin(self.signature).perform(collective).await,
            // An exchange among a few neighbours is not to wake or to wait for all the others.
            Some(board) if !matches!(collective, Collective::Exchange { .. }) => {
                board.begin(self.signature).announce().await?
            }
            _ => {}
        }
        messages::perform(&self.neighbours(), collective).await
    }
}
