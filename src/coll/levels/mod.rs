//! Collectives over several nodes, in which one rank of each node, or a few, use the network for the others.
//!
//! The one is the node's *leader*: the root on the root's node, and elsewhere the lowest rank. A reduction follows the tree
//! of each node's ranks and then the tree of the nodes, whoever the leaders are.

mod all;
mod reduce;
mod rooted;

use std::borrow::Cow;

use super::call::Call;
use super::collective::{Blocks, Collective, Shares};
use super::messages;
use super::plan::Algorithm;
use super::point_to_point::PointToPoint;
use crate::base::error::Result;
use crate::datatype::Buffer;
use crate::group::Nodes;

/// Returns how many bytes of the receive buffers stayed unfilled.
pub async fn perform<P: PointToPoint>(
    call: &Call<'_, P>,
    nodes: &Nodes,
    collective: &Collective,
    algorithm: Algorithm,
) -> Result<usize> {
    let levels = Levels::new(call, nodes, collective.root().unwrap_or(0));
    let has_several_leaders = algorithm == Algorithm::MultiLeader;
    match collective {
        Collective::Bcast { data, .. } => levels.bcast(data).await,
        Collective::Allgather { send, receive } => levels.allgather(send, receive).await,
        Collective::Gather { send, receive, .. } => levels.gather(send, receive).await,
        Collective::Scatter { send: send @ Blocks::Listed(_), receive, .. } => {
            levels.scatter_listed(send, receive).await
        }
        Collective::Scatter { send, receive, .. } => levels.scatter(send, receive).await.map(|_| 0),
        Collective::Alltoall { send, receive } if has_several_leaders => {
            levels.alltoall_by_places(send.as_ref().unwrap_or(receive), receive).await
        }
        Collective::Alltoall { send, receive } => levels.alltoall(send.as_ref().unwrap_or(receive), receive).await,
        Collective::Reduce { data, root } if has_several_leaders => levels.reduce_by_shares(data, root.is_none()).await,
        Collective::Reduce { data, root } => levels.reduce(data, root.is_none()).await,
        Collective::ReduceScatter { data, shares, .. } => levels.reduce_scatter(data, shares).await,
        Collective::Scan { data, inclusive } => levels.scan(data, *inclusive).await,
        Collective::Barrier | Collective::Exchange { .. } => levels.barrier().await,
    }
}

struct Levels<'a, P> {
    call: &'a Call<'a, P>,
    nodes: &'a Nodes,
    root: usize,
    node: usize,
    /// This rank's place among its node's ranks.
    place: usize,
    /// The place of this node's leader among its ranks.
    leader: usize,
    is_leader: bool,
}

impl<'a, P: PointToPoint> Levels<'a, P> {
    fn new(call: &'a Call<'a, P>, nodes: &'a Nodes, root: usize) -> Self {
        let rank = call.p2p.rank();
        let node = nodes.node_of(rank);
        let leader = if nodes.node_of(root) == node { nodes.around(root).1 } else { 0 };
        let place = nodes.around(rank).1;
        Levels { call, nodes, root, node, place, leader, is_leader: place == leader }
    }

    fn is_root(&self) -> bool {
        self.call.p2p.rank() == self.root
    }

    fn root_node(&self) -> usize {
        self.nodes.node_of(self.root)
    }

    async fn within(&self, collective: Collective) -> Result<usize> {
        Box::pin(self.call.within_node(&collective)).await
    }

    /// Runs a collective among the leaders. For other ranks it does nothing.
    async fn between(&self, collective: impl FnOnce() -> Collective) -> Result<usize> {
        if !self.is_leader {
            return Ok(0);
        }
        Box::pin(messages::perform(&self.call.everyone().of(&self.leaders(), self.node), &collective())).await
    }

    /// Runs a collective among one rank of each node, the one at the place that `place_on` gives for the node.
    async fn among(&self, place_on: impl Fn(usize) -> usize, collective: Collective) -> Result<usize> {
        let ranks = Vec::from_iter((0..self.nodes.count()).map(|node| self.nodes.ranks_on(node)[place_on(node)]));
        Box::pin(messages::perform(&self.call.everyone().of(&ranks, self.node), &collective)).await
    }

    fn leaders(&self) -> Cow<'a, [u32]> {
        let mut leaders = Cow::from(&self.nodes.leaders);
        if leaders[self.root_node()] as usize != self.root {
            leaders.to_mut()[self.root_node()] = self.root as u32;
        }
        leaders
    }

    async fn spread(&self, data: &Buffer) -> Result<usize> {
        self.within(Collective::Bcast { data: data.clone(), root: self.leader }).await
    }

    async fn barrier(&self) -> Result<usize> {
        let nothing = Buffer::empty();
        self.within(Collective::Gather { send: nothing.clone(), receive: Blocks::unused(Some(0)), root: 0 }).await?;
        self.between(|| Collective::Barrier).await?;
        self.spread(&nothing).await
    }

    async fn bcast(&self, data: &Buffer) -> Result<usize> {
        let unfilled = self.between(|| Collective::Bcast { data: data.clone(), root: self.root_node() }).await?;
        Ok(unfilled + self.spread(&data.slice(0, data.len() - unfilled)).await?)
    }

    /// Room at the leader.
    fn scratch(&self, len: usize) -> Result<Buffer> {
        if self.is_leader { Buffer::scratch(len) } else { Ok(Buffer::empty()) }
    }

    /// The ranks' `lengths` in the order of the nodes, as a share for each place in that order and one for each node.
    fn arrange(&self, length: impl Fn(usize) -> usize) -> (Shares, Shares) {
        let places = Shares::from_lengths(self.nodes.order.iter().map(|&rank| length(rank as usize)));
        let nodes = (0..self.nodes.count()).map(|node| places.span(self.nodes.span(node)).len());
        let nodes = Shares::from_lengths(nodes);
        (places, nodes)
    }

    /// The blocks of this node's ranks, in the leader's `section` of the arranged data.
    fn local_blocks(&self, section: &Buffer, places: &Shares, each: Option<usize>) -> Blocks {
        let span = self.nodes.span(self.node);
        match each {
            _ if !self.is_leader => Blocks::unused(each),
            Some(each) => Blocks::Even { whole: section.clone(), each },
            None => Blocks::cut(section, &Shares::from_lengths(span.clone().map(|at| places.of(at).len())), span.len()),
        }
    }

    /// Pairs each rank's block with its place in `arranged`, where the blocks are even and in the order of the nodes.
    fn places(&self, blocks: &Blocks, arranged: &Buffer) -> impl Iterator<Item = (Buffer, Buffer)> {
        let each = blocks.longest();
        let pair = move |(place, &rank)| (blocks.of(rank as usize), arranged.slice(place * each, each));
        self.nodes.order.iter().enumerate().map(pair)
    }

    /// The program's `blocks` as one buffer, if they are in the order of the nodes already.
    fn as_arranged(&self, blocks: &Blocks) -> Option<Buffer> {
        match blocks {
            Blocks::Even { whole, .. } if self.nodes.in_rank_order => Some(whole.clone()),
            _ => None,
        }
    }

    /// A block for each node, of `each` bytes for each of its ranks.
    fn node_blocks(&self, arranged: &Buffer, each: usize) -> Blocks {
        let count = self.nodes.count();
        match self.nodes.common_size() {
            Some(ranks) => Blocks::Even { whole: arranged.clone(), each: ranks * each },
            None => {
                let lengths = (0..count).map(|node| self.nodes.span(node).len() * each);
                Blocks::cut(arranged, &Shares::from_lengths(lengths), count)
            }
        }
    }
}
