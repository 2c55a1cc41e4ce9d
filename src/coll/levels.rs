//! Collectives over several nodes, in which one rank of each node uses the network for the others.
//!
//! That rank is the node's *leader*: the root on the root's node, and elsewhere the lowest rank. A reduction follows the tree
//! of each node's ranks and then the tree of the nodes, whoever the leaders are.

use std::borrow::Cow;

use super::call::Call;
use super::collective::{Blocks, Collective, Operands, Shares, copy, part};
use super::messages;
use super::point_to_point::PointToPoint;
use crate::base::error::Result;
use crate::datatype::Buffer;
use crate::group::Nodes;

/// The most of an allgather that each rank stages. With more, only the leaders do.
const STAGED: usize = 1 << 20;

/// Returns how many bytes of the receive buffers stayed unfilled.
pub async fn perform<P: PointToPoint>(call: &Call<'_, P>, nodes: &Nodes, collective: &Collective) -> Result<usize> {
    match collective {
        Collective::Bcast { data, root } => Levels::new(call, nodes, *root).bcast(data).await,
        Collective::Allgather { send, receive } => Levels::new(call, nodes, 0).allgather(send, receive).await,
        Collective::Gather { send, receive, root } => Levels::new(call, nodes, *root).gather(send, receive).await,
        Collective::Scatter { send, receive, root } => Levels::new(call, nodes, *root).scatter(send, receive).await,
        Collective::Alltoall { send, receive } => {
            Levels::new(call, nodes, 0).alltoall(send.as_ref().unwrap_or(receive), receive).await
        }
        Collective::Reduce { data, root } => {
            Levels::new(call, nodes, root.unwrap_or(0)).reduce(data, root.is_none()).await
        }
        Collective::ReduceScatter { data, shares, .. } => {
            Levels::new(call, nodes, 0).reduce_scatter(data, shares).await
        }
        _ => Levels::new(call, nodes, 0).barrier().await,
    }
}

struct Levels<'a, P> {
    call: &'a Call<'a, P>,
    nodes: &'a Nodes,
    root: usize,
    node: usize,
    /// The place of this node's leader among its ranks.
    leader: usize,
    is_leader: bool,
}

impl<'a, P: PointToPoint> Levels<'a, P> {
    fn new(call: &'a Call<'a, P>, nodes: &'a Nodes, root: usize) -> Self {
        let rank = call.p2p.rank();
        let node = nodes.node_of(rank);
        let leader = if nodes.node_of(root) == node { nodes.around(root).1 } else { 0 };
        Levels { call, nodes, root, node, leader, is_leader: nodes.around(rank).1 == leader }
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

    /// Reduces this node's operands into the leader's `sum`.
    async fn reduce_within(&self, data: &Operands, sum: &Buffer) -> Result<usize> {
        self.within(Collective::Reduce { data: data.with(&data.send, sum), root: Some(self.leader) }).await
    }

    /// Room at the leader.
    fn scratch(&self, len: usize) -> Result<Buffer> {
        if self.is_leader { Buffer::scratch(len) } else { Ok(Buffer::empty()) }
    }

    async fn reduce(&self, data: &Operands, everywhere: bool) -> Result<usize> {
        let has_room = everywhere || self.is_root();
        let sum = if has_room { data.receive.clone() } else { self.scratch(data.send.len())? };
        self.reduce_within(data, &sum).await?;
        let root = (!everywhere).then(|| self.root_node());
        self.between(|| Collective::Reduce { data: data.with(&sum, &data.receive), root }).await?;
        if everywhere { self.spread(&data.receive).await } else { Ok(0) }
    }

    /// The ranks' `lengths` in the order of the nodes, as a share for each place in that order and one for each node.
    fn arrange(&self, length: impl Fn(usize) -> usize) -> (Shares, Shares) {
        let places = Shares::from_lengths(self.nodes.order.iter().map(|&rank| length(rank as usize)));
        let nodes = (0..self.nodes.leaders.len()).map(|node| places.span(self.nodes.span(node)).len());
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

    /// The two levels need full blocks. A leader that knows of another passes on nothing, so that all ranks come to know,
    /// and then they start again without levels.
    async fn allgather(&self, send: &Buffer, receive: &Blocks) -> Result<usize> {
        let (places, by_node) = self.arrange(|rank| receive.len_of(rank));
        let in_place = match receive {
            Blocks::Even { whole, .. } if self.nodes.in_rank_order => Some(whole.clone()),
            _ => None,
        };
        let total = places.span(0..self.nodes.order.len()).len();
        let by_block = in_place.is_none() && total > STAGED;
        let all = match &in_place {
            Some(whole) => whole.clone(),
            None if by_block => self.scratch(total)?,
            None => Buffer::scratch(total)?,
        };
        let section = if self.is_leader { part(&all, by_node.of(self.node)) } else { Buffer::empty() };
        let blocks = self.local_blocks(&section, &places, receive.each());
        let mut full = send.len() == receive.len_of(self.call.p2p.rank());
        full &= self.within(Collective::Gather { send: send.clone(), receive: blocks, root: 0 }).await? == 0;
        let if_full = |full: bool, data: Buffer| if full { data } else { Buffer::empty() };
        let sections = || Blocks::cut(&all, &by_node, self.nodes.leaders.len());
        full &=
            self.between(|| Collective::Allgather { send: if_full(full, section), receive: sections() }).await? == 0;
        let first = if by_block { Buffer::from_vec(vec![0]) } else { all.clone() };
        full &= self.spread(&if_full(full, first)).await? == 0;
        if !full {
            let again = Collective::Allgather { send: send.clone(), receive: receive.clone() };
            return Box::pin(messages::perform(&self.call.everyone(), &again)).await;
        }
        for (place, &rank) in self.nodes.order.iter().enumerate().filter(|_| in_place.is_none()) {
            let block = receive.of(rank as usize);
            if self.is_leader || !by_block {
                block.copy_from(&part(&all, places.of(place)));
            }
            if by_block {
                self.spread(&block).await?;
            }
        }
        Ok(0)
    }

    /// Pairs each rank's block with its place in `arranged`, where the blocks are even and in the order of the nodes.
    fn places(&self, blocks: &Blocks, arranged: &Buffer) -> impl Iterator<Item = (Buffer, Buffer)> {
        let each = blocks.longest();
        let pair = move |(place, &rank)| (blocks.of(rank as usize), arranged.slice(place * each, each));
        self.nodes.order.iter().enumerate().map(pair)
    }

    /// A block for each node, of `each` bytes for each of its ranks.
    fn node_blocks(&self, arranged: &Buffer, each: usize) -> Blocks {
        let count = self.nodes.leaders.len();
        match self.nodes.common_size() {
            Some(ranks) => Blocks::Even { whole: arranged.clone(), each: ranks * each },
            None => {
                let lengths = (0..count).map(|node| self.nodes.span(node).len() * each);
                Blocks::cut(arranged, &Shares::from_lengths(lengths), count)
            }
        }
    }

    /// What a scatter of `each` bytes a rank passes through: at the root, room for all ranks and its blocks
    /// for the nodes; at each leader, this node's section.
    fn bundles(&self, each: usize) -> Result<(Buffer, Blocks, Buffer)> {
        let span = self.nodes.span(self.node);
        if !self.is_root() {
            let unused = Blocks::unused(self.nodes.common_size().map(|ranks| ranks * each));
            return Ok((Buffer::empty(), unused, self.scratch(span.len() * each)?));
        }
        let all = Buffer::scratch(self.nodes.order.len() * each)?;
        Ok((all.clone(), self.node_blocks(&all, each), all.slice(span.start * each, span.len() * each)))
    }

    /// Gathers the records of a gather by messages at the leaders, which pass them on to the root.
    async fn gather(&self, send: &Buffer, receive: &Blocks) -> Result<usize> {
        let (everyone, each) = (self.call.everyone(), messages::LONGEST_RECORD);
        let mut records = self.scratch(self.nodes.span(self.node).len() * each)?;
        let (own, by_rank) = (messages::record(everyone.rank, send)?, Blocks::Even { whole: records.clone(), each });
        self.within(Collective::Gather { send: own, receive: by_rank, root: self.leader }).await?;
        if self.is_leader {
            let (leaders, here) = (self.leaders(), messages::compact_records(&records));
            let (leaders, most) = (everyone.of(&leaders, self.node), self.nodes.largest * each);
            records = messages::join_records(&leaders, &here, most, self.root_node()).await?;
        }
        messages::finish_gather(&everyone, &records, send, receive, self.root).await
    }

    async fn scatter(&self, send: &Blocks, receive: &Buffer) -> Result<usize> {
        let each = send.longest();
        let (all, by_node, section) = self.bundles(each)?;
        if self.is_root() {
            self.places(send, &all).for_each(|(block, place)| place.copy_from(&block));
        }
        let by_rank = Blocks::Even { whole: section.clone(), each };
        self.between(|| Collective::Scatter { send: by_node, receive: section, root: self.root_node() }).await?;
        self.within(Collective::Scatter { send: by_rank, receive: receive.clone(), root: self.leader }).await
    }

    /// The leader gathers a row of blocks from each of its ranks, and scatters the rows that the leaders' exchange gives.
    async fn alltoall(&self, send: &Blocks, receive: &Blocks) -> Result<usize> {
        let (each, size, here) = (receive.longest(), self.nodes.order.len(), self.nodes.span(self.node).len());
        let row = Buffer::scratch(size * each)?;
        let (rows, bundles) = (self.scratch(here * row.len())?, self.scratch(here * row.len())?);
        let by_rank = Blocks::Even { whole: rows.clone(), each: row.len() };
        self.places(send, &row).for_each(|(block, place)| place.copy_from(&block));
        self.within(Collective::Gather { send: row.clone(), receive: by_rank.clone(), root: 0 }).await?;
        if self.is_leader {
            let by_node = self.node_blocks(&bundles, here * each);
            for (node, rank) in (0..self.nodes.leaders.len()).flat_map(|node| (0..here).map(move |rank| (node, rank))) {
                let span = self.nodes.span(node);
                let blocks = by_rank.of(rank).slice(span.start * each, span.len() * each);
                by_node.of(node).slice(rank * blocks.len(), blocks.len()).copy_from(&blocks);
            }
            self.between(|| Collective::Alltoall { send: None, receive: by_node }).await?;
            for (place, rank) in (0..size).flat_map(|place| (0..here).map(move |rank| (place, rank))) {
                let block = bundles.slice((place * here + rank) * each, each);
                rows.slice((rank * size + place) * each, each).copy_from(&block);
            }
        }
        self.within(Collective::Scatter { send: by_rank, receive: row.clone(), root: 0 }).await?;
        self.places(receive, &row).for_each(|(block, place)| block.copy_from(&place));
        Ok(0)
    }

    async fn reduce_scatter(&self, data: &Operands, shares: &Shares) -> Result<usize> {
        let (places, by_node) = self.arrange(|rank| shares.of(rank).len());
        let mut sum = self.scratch(data.send.len())?;
        self.reduce_within(data, &sum).await?;
        if self.is_leader && !self.nodes.in_rank_order {
            let by_rank = std::mem::replace(&mut sum, self.scratch(data.send.len())?);
            for (place, &rank) in self.nodes.order.iter().enumerate() {
                copy(&part(&sum, places.of(place)), &part(&by_rank, shares.of(rank as usize)));
            }
        }
        let section = if self.is_leader { sum.slice(0, by_node.of(self.node).len()) } else { Buffer::empty() };
        self.between(|| Collective::ReduceScatter { data: data.with(&sum, &section), shares: by_node, in_place: true })
            .await?;
        let each = matches!(shares, Shares::Even { .. }).then(|| shares.longest());
        let send = self.local_blocks(&section, &places, each);
        self.within(Collective::Scatter { send, receive: data.receive.clone(), root: 0 }).await
    }
}
