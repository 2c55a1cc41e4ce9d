//! Collectives over several nodes, in which only one rank of each node uses the network.
//!
//! That rank is the node's *head*: the root on the root's node, and elsewhere the leader. A reduction follows the tree
//! of each node's ranks and then the tree of the nodes, whoever the heads are.

use std::borrow::Cow;

use super::call::Call;
use super::collective::{Blocks, Collective, Operands, Shares, copy, part};
use super::layout::Nodes;
use super::messages;
use super::net::Net;
use crate::datatype::Buffer;
use crate::error::Result;

/// Whether a collective gains from two levels, and keeps its meaning there.
pub fn suits(nodes: &Nodes, collective: &Collective) -> bool {
    match collective {
        Collective::Barrier | Collective::Bcast { .. } | Collective::Allgather { .. } => true,
        Collective::Reduce { data, .. } | Collective::ReduceScatter { data, .. } => {
            nodes.in_rank_order || data.reducer.is_commutative()
        }
        _ => false,
    }
}

pub async fn perform<N: Net>(call: &Call<'_, N>, nodes: &Nodes, collective: &Collective) -> Result<()> {
    match collective {
        Collective::Bcast { data, root } => Levels::new(call, nodes, *root).bcast(data).await,
        Collective::Allgather { send, receive } => Levels::new(call, nodes, 0).allgather(send, receive).await,
        Collective::Reduce { data, root } => {
            Levels::new(call, nodes, root.unwrap_or(0)).reduce(data, root.is_none()).await
        }
        Collective::ReduceScatter { data, shares, .. } => {
            Levels::new(call, nodes, 0).reduce_scatter(data, shares).await
        }
        _ => Levels::new(call, nodes, 0).barrier().await,
    }
}

struct Levels<'a, N> {
    call: &'a Call<'a, N>,
    nodes: &'a Nodes,
    root: usize,
    node: usize,
    /// The place of this node's head among its ranks.
    head: usize,
    is_head: bool,
}

impl<'a, N: Net> Levels<'a, N> {
    fn new(call: &'a Call<'a, N>, nodes: &'a Nodes, root: usize) -> Self {
        let rank = call.net.rank();
        let node = nodes.node_of(rank);
        let head = if nodes.node_of(root) == node { nodes.around(root).1 } else { 0 };
        Levels { call, nodes, root, node, head, is_head: nodes.around(rank).1 == head }
    }

    fn root_node(&self) -> usize {
        self.nodes.node_of(self.root)
    }

    async fn within(&self, collective: Collective) -> Result<()> {
        Box::pin(self.call.within_node(&collective)).await
    }

    /// Runs a collective among the heads. For other ranks it does nothing.
    async fn between(&self, collective: impl FnOnce() -> Collective) -> Result<()> {
        if !self.is_head {
            return Ok(());
        }
        let mut heads = Cow::from(&self.nodes.leaders);
        if heads[self.root_node()] as usize != self.root {
            heads.to_mut()[self.root_node()] = self.root as u32;
        }
        Box::pin(messages::perform(&self.call.everyone().of(&heads, self.node), &collective())).await
    }

    async fn spread(&self, data: &Buffer) -> Result<()> {
        self.within(Collective::Bcast { data: data.clone(), root: self.head }).await
    }

    async fn barrier(&self) -> Result<()> {
        let nothing = Buffer::empty();
        self.within(Collective::Gather { send: nothing.clone(), receive: Blocks::unused(Some(0)), root: 0 }).await?;
        self.between(|| Collective::Barrier).await?;
        self.spread(&nothing).await
    }

    async fn bcast(&self, data: &Buffer) -> Result<()> {
        self.between(|| Collective::Bcast { data: data.clone(), root: self.root_node() }).await?;
        self.spread(data).await
    }

    /// Reduces this node's operands into the head's `sum`.
    async fn reduce_within(&self, data: &Operands, sum: &Buffer) -> Result<()> {
        self.within(Collective::Reduce { data: data.with(&data.send, sum), root: Some(self.head) }).await
    }

    /// Room at the head for as much as an operand.
    fn scratch(&self, data: &Operands) -> Result<Buffer> {
        if self.is_head { Buffer::scratch(data.send.len()) } else { Ok(Buffer::empty()) }
    }

    async fn reduce(&self, data: &Operands, everywhere: bool) -> Result<()> {
        let has_room = everywhere || self.call.net.rank() == self.root;
        let sum = if has_room { data.receive.clone() } else { self.scratch(data)? };
        self.reduce_within(data, &sum).await?;
        let root = (!everywhere).then(|| self.root_node());
        self.between(|| Collective::Reduce { data: data.with(&sum, &data.receive), root }).await?;
        if everywhere { self.spread(&data.receive).await } else { Ok(()) }
    }

    /// The ranks' `lengths` in the order of the nodes, as a share for each place in that order and one for each node.
    fn arrange(&self, length: impl Fn(usize) -> usize) -> (Shares, Shares) {
        let places = Shares::from_lengths(self.nodes.order.iter().map(|&rank| length(rank as usize)));
        let nodes = (0..self.nodes.leaders.len()).map(|node| places.span(self.nodes.span(node)).len());
        let nodes = Shares::from_lengths(nodes);
        (places, nodes)
    }

    /// The blocks of this node's ranks, in the head's `section` of the arranged data.
    fn local_blocks(&self, section: &Buffer, places: &Shares, each: Option<usize>) -> Blocks {
        let span = self.nodes.span(self.node);
        match each {
            _ if !self.is_head => Blocks::unused(each),
            Some(each) => Blocks::Even { whole: section.clone(), each },
            None => Blocks::cut(section, &Shares::from_lengths(span.clone().map(|at| places.of(at).len())), span.len()),
        }
    }

    async fn allgather(&self, send: &Buffer, receive: &Blocks) -> Result<()> {
        let (places, by_node) = self.arrange(|rank| receive.len_of(rank));
        let in_place = match receive {
            Blocks::Even { whole, .. } if self.nodes.in_rank_order => Some(whole.clone()),
            _ => None,
        };
        let all = in_place.clone().map_or_else(|| Buffer::scratch(places.span(0..self.nodes.order.len()).len()), Ok)?;
        let section = part(&all, by_node.of(self.node));
        let blocks = self.local_blocks(&section, &places, receive.each());
        self.within(Collective::Gather { send: send.clone(), receive: blocks, root: 0 }).await?;
        let sections = || Blocks::cut(&all, &by_node, self.nodes.leaders.len());
        self.between(|| Collective::Allgather { send: section, receive: sections() }).await?;
        self.spread(&all).await?;
        for (place, &rank) in self.nodes.order.iter().enumerate().filter(|_| in_place.is_none()) {
            receive.of(rank as usize).copy_from(&part(&all, places.of(place)));
        }
        Ok(())
    }

    async fn reduce_scatter(&self, data: &Operands, shares: &Shares) -> Result<()> {
        let (places, by_node) = self.arrange(|rank| shares.of(rank).len());
        let mut sum = self.scratch(data)?;
        self.reduce_within(data, &sum).await?;
        if self.is_head && !self.nodes.in_rank_order {
            let by_rank = std::mem::replace(&mut sum, self.scratch(data)?);
            for (place, &rank) in self.nodes.order.iter().enumerate() {
                copy(&part(&sum, places.of(place)), &part(&by_rank, shares.of(rank as usize)));
            }
        }
        let section = if self.is_head { sum.slice(0, by_node.of(self.node).len()) } else { Buffer::empty() };
        self.between(|| Collective::ReduceScatter { data: data.with(&sum, &section), shares: by_node, in_place: true })
            .await?;
        let each = matches!(shares, Shares::Even { .. }).then(|| shares.longest());
        let send = self.local_blocks(&section, &places, each);
        self.within(Collective::Scatter { send, receive: data.receive.clone(), root: 0 }).await
    }
}
