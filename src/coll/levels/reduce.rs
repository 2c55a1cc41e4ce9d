//! Reductions and scans.

use super::Levels;
use crate::base::error::Result;
use crate::coll::collective::{Blocks, Collective, Operands, Shares, copy, part};
use crate::coll::plan::leaders_for;
use crate::coll::point_to_point::PointToPoint;
use crate::datatype::Buffer;

impl<P: PointToPoint> Levels<'_, P> {
    /// Reduces this node's operands into the leader's `sum`.
    async fn reduce_within(&self, data: &Operands, sum: &Buffer) -> Result<usize> {
        self.within(Collective::Reduce { data: data.with(&data.send, sum), root: Some(self.leader) }).await
    }

    pub async fn reduce(&self, data: &Operands, everywhere: bool) -> Result<usize> {
        let has_room = everywhere || self.is_root();
        let sum = if has_room { data.receive.clone() } else { self.scratch(data.send.len())? };
        self.reduce_within(data, &sum).await?;
        let root = (!everywhere).then(|| self.root_node());
        self.between(|| Collective::Reduce { data: data.with(&sum, &data.receive), root }).await?;
        if everywhere { self.spread(&data.receive).await } else { Ok(0) }
    }

    /// Several ranks of each node, spread over it, each lead one share. So several cores and cards carry the data.
    pub async fn reduce_by_shares(&self, data: &Operands, everywhere: bool) -> Result<usize> {
        let (nodes, count) = (self.nodes, leaders_for(data.send.len(), self.nodes.smallest));
        let (shares, here) = (Shares::split(data.send.len(), count, data.unit()), nodes.ranks_on(self.node).len());
        let place_of = |share: usize, node: usize| share * nodes.ranks_on(node).len() / count;
        let share_at = |place| (0..count).find(|&share| place_of(share, self.node) == place);
        let by_place = Shares::from_lengths((0..here).map(|place| share_at(place).map_or(0, |it| shares.of(it).len())));
        let (own, has_room) = (by_place.of(self.place), everywhere || self.is_root());
        let sum = if has_room { part(&data.receive, own) } else { Buffer::scratch(own.len())? };

        let shares = by_place.clone();
        self.within(Collective::ReduceScatter { data: data.with(&data.send, &sum), shares, in_place: false }).await?;
        if let Some(share) = share_at(self.place) {
            let root = (!everywhere).then(|| self.root_node());
            self.among(|node| place_of(share, node), Collective::Reduce { data: data.with(&sum, &sum), root }).await?;
        }
        let receive = if has_room { Blocks::cut(&data.receive, &by_place, here) } else { Blocks::unused(None) };
        match everywhere {
            true => self.within(Collective::Allgather { send: sum, receive }).await,
            false if self.node != self.root_node() => Ok(0),
            false => self.within(Collective::Gather { send: sum, receive, root: self.leader }).await,
        }
    }

    pub async fn reduce_scatter(&self, data: &Operands, shares: &Shares) -> Result<usize> {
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

    /// Each node, which has consecutive ranks, scans its own. Their last ranks scan the nodes' totals, and each tells its
    /// node what comes before it.
    pub async fn scan(&self, data: &Operands, inclusive: bool) -> Result<usize> {
        let (len, last_on) = (data.send.len(), |node| self.nodes.ranks_on(node).len() - 1);
        let room = |is_needed: bool| Buffer::scratch(if is_needed { len } else { 0 });
        let has_local = inclusive || self.place > 0;
        let (local, before) = (room(has_local)?, room(self.node > 0)?);
        self.within(Collective::Scan { data: data.with(&data.send, &local), inclusive }).await?;
        if self.place == last_on(self.node) {
            let total = match (inclusive, has_local) {
                (true, _) => local.clone(),
                (false, false) => data.send.clone(),
                (false, true) => {
                    let total = room(true)?;
                    data.reducer.combine(&local, &data.send, &total).map(|()| total)?
                }
            };
            self.among(last_on, Collective::Scan { data: data.with(&total, &before), inclusive: false }).await?;
        }
        if self.node > 0 {
            self.within(Collective::Bcast { data: before.clone(), root: last_on(self.node) }).await?;
        }
        match (self.node > 0, has_local) {
            (true, true) => data.reducer.combine(&before, &local, &data.receive)?,
            (true, false) => copy(&data.receive, &before),
            (false, _) => copy(&data.receive, &local),
        }
        Ok(0)
    }
}
