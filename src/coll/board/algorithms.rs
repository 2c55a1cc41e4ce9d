//! Collectives as steps on a board. Small data takes one step, and large data streams through it in pieces.

use std::ops::Range;

use super::memory::CHUNK;
use super::{Board, Pen, Step};
use crate::coll::collective::{Blocks, Collective, Operands, Shares, copy, part, piece, pieces};
use crate::coll::tree::{Evaluation, Tree, scan_middle};
use crate::datatype::Buffer;
use crate::error::Result;

impl Board {
    /// Whether this collective can run on the board. The ranks must all know how many steps it takes.
    #[inline]
    pub fn suits(&self, collective: &Collective) -> bool {
        match collective {
            Collective::Barrier | Collective::Bcast { .. } | Collective::Allgather { .. } => true,
            Collective::Gather { receive: blocks, .. }
            | Collective::Scatter { send: blocks, .. }
            | Collective::Alltoall { receive: blocks, .. } => blocks.each().is_some(),
            Collective::Reduce { data, .. } | Collective::ReduceScatter { data, .. } => {
                data.unit() * self.size <= CHUNK
            }
            Collective::Scan { data, .. } => data.unit() <= CHUNK && self.reads_all(data),
            Collective::Exchange { .. } => false,
        }
    }

    /// Whether a rank had better read all of every operand than share the work out and take a second step.
    #[inline]
    fn reads_all(&self, data: &Operands) -> bool {
        data.send.len().saturating_mul(self.size - 2) <= 16 << 10
    }
}

/// The length of the pieces of a stream: short enough that its readers soon work beside its writer.
#[inline]
fn streaming(len: usize, unit: usize) -> usize {
    if len <= 8 << 10 { len } else { ((len / 4).next_multiple_of(64).clamp(8 << 10, CHUNK) / unit).max(1) * unit }
}

impl Pen<'_> {
    /// Runs a collective that [suits](Board::suits) the board.
    #[inline]
    pub async fn perform(&self, collective: &Collective) -> Result<()> {
        match collective {
            Collective::Barrier | Collective::Exchange { .. } => self.barrier().await,
            Collective::Bcast { data, root } => self.bcast(data, *root).await,
            Collective::Gather { send, receive, root } => self.gather(send, receive, Some(*root)).await,
            Collective::Allgather { send, receive } => self.gather(send, receive, None).await,
            Collective::Scatter { send, receive, root } => self.scatter(send, receive, *root).await,
            Collective::Alltoall { send, receive } => self.alltoall(send.as_ref().unwrap_or(receive), receive).await,
            Collective::Reduce { data, root } if self.board.reads_all(data) => {
                let wanted = root.is_none_or(|root| root == self.board.rank);
                let tree = Tree::new(self.board.size);
                self.reduce_whole(data, if wanted { self.board.size } else { 0 }, move |ranks| tree.middle(ranks)).await
            }
            Collective::Reduce { data, root } => self.reduce_by_shares(data, *root).await,
            Collective::ReduceScatter { data, shares, in_place } => self.reduce_scatter(data, shares, *in_place).await,
            Collective::Scan { data, inclusive } => {
                self.reduce_whole(data, self.board.rank + usize::from(*inclusive), scan_middle).await
            }
        }
    }

    /// The other ranks, starting with the next.
    #[inline]
    fn others(&self) -> impl Iterator<Item = usize> + use<> {
        (self.board.rank + 1..self.board.size).chain(0..self.board.rank)
    }

    /// The longest piece, in whole `unit`s, of which a step holds one for every rank.
    fn parcel_len(&self, longest: usize, unit: usize) -> usize {
        let room = CHUNK / self.board.size;
        if longest <= room { longest } else { ((room & !63) / unit).max(1) * unit }
    }

    /// Where `writer` leaves a piece for `reader`, in a step of pieces `stride` apart. Its own comes last.
    #[inline]
    fn parcel(&self, step: Step, stride: usize, writer: usize, reader: usize, len: usize) -> Buffer {
        let index = if reader > writer { reader - writer - 1 } else { self.board.size + reader - writer - 1 };
        self.area(step, writer).slice(index * stride, len)
    }

    #[inline]
    async fn barrier(&self) -> Result<()> {
        let step = self.open(0).await?;
        self.post(step);
        self.wait(step, 0..self.board.size).await?;
        self.heard_all(step);
        Ok(())
    }

    #[inline]
    async fn bcast(&self, data: &Buffer, root: usize) -> Result<()> {
        let len = streaming(data.len(), 1);
        for offset in pieces(data.len(), len) {
            let data = piece(data, offset, len);
            let step = self.open(data.len()).await?;
            if self.board.rank == root {
                self.own_area(step).copy_from(&data);
                self.post(step);
            } else {
                self.post(step);
                self.wait(step, root..root + 1).await?;
                data.copy_from(&self.area(step, root));
            }
        }
        Ok(())
    }

    /// Gathers at `root`, or with none, everywhere.
    async fn gather(&self, send: &Buffer, receive: &Blocks, root: Option<usize>) -> Result<()> {
        let (me, longest) = (self.board.rank, receive.longest());
        let len = streaming(longest, 1);
        for offset in pieces(longest, len) {
            let (step, mine) = (self.open(len).await?, piece(send, offset, len));
            if root != Some(me) {
                self.own_area(step).copy_from(&mine);
            }
            self.post(step);
            if root.is_none_or(|root| root == me) {
                copy(&piece(&receive.of(me), offset, len), &mine);
                self.collect(step, |rank| piece(&receive.of(rank), offset, len).copy_from(&self.area(step, rank)))
                    .await?;
            }
        }
        Ok(())
    }

    /// Calls `read` for each other rank, once it has posted.
    #[inline]
    async fn collect(&self, step: Step, read: impl Fn(usize)) -> Result<()> {
        for rank in self.others() {
            self.wait(step, rank..rank + 1).await?;
            read(rank);
        }
        self.heard_all(step);
        Ok(())
    }

    /// Takes a step in which this rank leaves `parcel(rank)`, of up to `stride` bytes, for each other, and perhaps
    /// for itself.
    #[inline]
    async fn deal(&self, stride: usize, to_self: bool, parcel: impl Fn(usize) -> Buffer) -> Result<Step> {
        let me = self.board.rank;
        let step = self.open(stride * (self.board.size - usize::from(!to_self))).await?;
        for rank in self.others().chain(to_self.then_some(me)) {
            self.parcel(step, stride, me, rank, stride).copy_from(&parcel(rank));
        }
        self.post(step);
        Ok(step)
    }

    async fn scatter(&self, send: &Blocks, receive: &Buffer, root: usize) -> Result<()> {
        let (me, each) = (self.board.rank, send.longest());
        let len = self.parcel_len(streaming(each, 1), 1);
        for offset in pieces(each, len) {
            let block = |rank| if me == root { piece(&send.of(rank), offset, len) } else { Buffer::empty() };
            let step = self.deal(len, false, block).await?;
            let mine = piece(receive, offset, len);
            if me == root {
                copy(&mine, &block(me));
            } else {
                self.wait(step, root..root + 1).await?;
                mine.copy_from(&self.parcel(step, len, root, me, len));
            }
        }
        Ok(())
    }

    /// Works in place too, since each piece has left before another takes its place.
    async fn alltoall(&self, send: &Blocks, receive: &Blocks) -> Result<()> {
        let (me, each) = (self.board.rank, receive.longest());
        let len = self.parcel_len(each, 1);
        for offset in pieces(each, len) {
            let outgoing = |rank| piece(&send.of(rank), offset, len);
            let incoming = |rank| piece(&receive.of(rank), offset, len);
            let step = self.deal(len, false, outgoing).await?;
            copy(&incoming(me), &outgoing(me));
            self.collect(step, |rank| incoming(rank).copy_from(&self.parcel(step, len, rank, me, len))).await?;
        }
        Ok(())
    }

    /// Every rank posts its operand, and this one reduces those of the first `count` ranks.
    #[inline]
    async fn reduce_whole(&self, data: &Operands, count: usize, middle: impl Fn(&Range<usize>) -> usize) -> Result<()> {
        let (board, len) = (self.board, streaming(data.send.len(), data.unit()));
        for offset in pieces(data.send.len(), len) {
            let mine = piece(&data.send, offset, len);
            let step = self.open(mine.len()).await?;
            self.own_area(step).copy_from(&mine);
            self.post(step);
            if count > 0 {
                self.wait(step, 0..count).await?;
                let operand = |rank| if rank == board.rank { mine.clone() } else { self.area(step, rank) };
                let evaluation =
                    Evaluation { reducer: &data.reducer, middle: &middle, operand, scratch: &board.scratch };
                evaluation.run(0..count, &data.receive.slice(offset, mine.len()))?;
            }
            if count == board.size {
                self.heard_all(step);
            }
        }
        Ok(())
    }

    /// Reduces what all ranks have dealt to this one. Its own operand is `mine`, unless that was dealt too.
    async fn reduce_dealt(
        &self,
        step: Step,
        stride: usize,
        data: &Operands,
        mine: Option<Buffer>,
        result: &Buffer,
    ) -> Result<()> {
        let (board, tree) = (self.board, Tree::new(self.board.size));
        self.wait(step, 0..board.size).await?;
        self.heard_all(step);
        let operand = |rank| match &mine {
            Some(mine) if rank == board.rank => mine.clone(),
            _ => self.parcel(step, stride, rank, board.rank, result.len()),
        };
        let middle = |ranks: &Range<usize>| tree.middle(ranks);
        Evaluation { reducer: &data.reducer, middle, operand, scratch: &board.scratch }.run(0..board.size, result)
    }

    /// In place, the result may cover a part of this rank's operand, but nothing that a later step needs.
    async fn reduce_scatter(&self, data: &Operands, shares: &Shares, in_place: bool) -> Result<()> {
        let longest = shares.longest();
        let len = self.parcel_len(longest, data.unit());
        for offset in pieces(longest, len) {
            let share = |rank| piece(&part(&data.send, shares.of(rank)), offset, len);
            // The step must be alike on all ranks, whichever of them work in place.
            let step = self
                .deal(
                    len,
                    true,
                    |rank| if rank == self.board.rank && !in_place { Buffer::empty() } else { share(rank) },
                )
                .await?;
            let mine = (!in_place).then(|| share(self.board.rank));
            self.reduce_dealt(step, len, data, mine, &piece(&data.receive, offset, len)).await?;
        }
        Ok(())
    }

    /// Each rank reduces a piece of its share in one step, and posts the result in the next.
    async fn reduce_by_shares(&self, data: &Operands, root: Option<usize>) -> Result<()> {
        let me = self.board.rank;
        let shares = Shares::split(data.send.len(), self.board.size, data.unit());
        let len = self.parcel_len(shares.longest(), data.unit());
        for offset in pieces(shares.longest(), len) {
            let share = |whole, rank| piece(&part(whole, shares.of(rank)), offset, len);
            let operands = self.deal(len, false, |rank| share(&data.send, rank)).await?;
            let (results, mine) = (self.open(len).await?, share(&data.send, me));
            let result = self.own_area(results).slice(0, mine.len());
            self.reduce_dealt(operands, len, data, Some(mine), &result).await?;
            self.post(results);
            if root.is_none_or(|root| root == me) {
                let read = |rank| share(&data.receive, rank).copy_from(&self.area(results, rank));
                read(me);
                self.collect(results, read).await?;
            }
        }
        Ok(())
    }
}
