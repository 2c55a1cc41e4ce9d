//! One call on the ranks of one group: picks the interpreter that their placement calls for.

use super::board::Board;
use super::bytes::{read_word, word};
use super::collective::{Blocks, Collective, piece};
use super::net::Net;
use super::party::{Fit, Party, Tagging};
use super::signature::Signature;
use super::{messages, nodes};
use crate::base::error::Result;
use crate::datatype::Buffer;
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

    /// Gives the unfilled bytes.
    pub async fn perform(&self, collective: &Collective) -> Result<usize> {
        match collective {
            Collective::Scatter { send: Blocks::Even { whole, each }, receive, root } if self.relays_blocks() => {
                Box::pin(self.relayed_scatter(whole, *each, receive, *root)).await
            }
            _ => self.interpret(collective).await,
        }
    }

    async fn interpret(&self, collective: &Collective) -> Result<usize> {
        match self.layout {
            Layout::OneNode => self.within_node(collective).await,
            Layout::Nodes(layout) if nodes::suits(layout, collective) => {
                Box::pin(nodes::perform(self, layout, collective)).await
            }
            _ => messages::perform(&self.everyone(), collective).await,
        }
    }

    /// Whether a rank's block of a scatter may pass through another rank.
    fn relays_blocks(&self) -> bool {
        match self.layout {
            Layout::Nodes(_) => true,
            Layout::OneNode if self.board.is_some() => false,
            _ => messages::uses_tree(self.net.size()),
        }
    }

    /// Ranks that pass blocks on need their length, which the root sends ahead of them.
    async fn relayed_scatter(&self, whole: &Buffer, each: usize, room: &Buffer, root: usize) -> Result<usize> {
        let told = word(each as u64);
        Box::pin(self.interpret(&Collective::Bcast { data: told.clone(), root })).await?;
        let each = read_word(&told) as usize;
        let send = Blocks::Even { whole: whole.clone(), each };
        Box::pin(self.interpret(&Collective::Scatter { send, receive: piece(room, 0, each), root })).await?;
        if self.net.rank() == root { Ok(0) } else { self.signature.unfilled(root, each, room.len()) }
    }

    /// Runs a collective among the [`neighbours`](Self::neighbours).
    pub async fn within_node(&self, collective: &Collective) -> Result<usize> {
        let party = self.neighbours();
        // An exchange among a few neighbours is not to wake or to wait for all the others.
        let Some(board) = self.board.filter(|_| !matches!(collective, Collective::Exchange { .. })) else {
            return messages::perform(&party, collective).await;
        };
        let pen = board.begin(self.signature);
        // A rank with more room than the board takes may yet be sent less, which it learns from the first step.
        match collective {
            _ if board.suits(collective) => return pen.perform(collective).await,
            Collective::Bcast { data, root } => match pen.bcast(data, *root).await? {
                len if board.carries_bcast(len) => return Ok(data.len() - len),
                _ => {}
            },
            Collective::Scatter { send: send @ Blocks::Even { each, .. }, receive, root } => {
                match pen.scatter(send, receive, *root).await? {
                    len if board.carries_parcels(len) => return Ok(each - len),
                    _ => {}
                }
            }
            Collective::Gather { send, receive: receive @ Blocks::Even { .. }, root } => {
                let mut long = Vec::new();
                let post = |rank| long.push(party.receive_fitting(Fit::AtMost, &receive.of(rank), rank));
                let unfilled = pen.gather(send, receive, *root, post).await?;
                if party.rank != *root && !board.carries_gathered(send.len()) {
                    party.send(send, *root).await?;
                }
                for receive in long {
                    receive.checked().await?;
                }
                return Ok(unfilled);
            }
            _ => pen.announce().await?,
        }
        messages::perform(&party, collective).await
    }
}
