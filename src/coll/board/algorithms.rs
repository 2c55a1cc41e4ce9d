//! Collectives as steps on a board. Small data takes one step, and large data streams through it in pieces.

use std::ops::Range;

use super::memory::{CHUNK, INLINE};
use super::{Board, Pen, Step};
use crate::base::error::Result;
use crate::coll::collective::{Blocks, Collective, Operands, Shares, copy, part, piece, pieces};
use crate::coll::tree::{Tree, evaluate, scan_middle};
use crate::datatype::{Buffer, Span};

/// As many bytes as a rank reads in the time that a step takes.
pub const STEP_COST: usize = 16 << 10;

impl Board {
    /// Whether this rank's part in a collective can run on the board, however much of its room is filled.
    #[inline(always)]
    pub fn suits(&self, collective: &Collective) -> bool {
        match collective {
            Collective::Reduce { data, .. } | Collective::ReduceScatter { data, .. } => {
                data.unit().saturating_mul(self.size) <= CHUNK
            }
            Collective::Scan { data, .. } => data.unit() <= CHUNK && self.reads_all(data.send.len(), false),
            Collective::Bcast { data, .. } => self.carries_bcast(data.len()),
            Collective::Allgather { receive, .. } => self.size > 2 || receive.longest() <= CHUNK,
            Collective::Gather { receive, .. } => receive.each().is_some_and(|each| self.carries_gathered(each)),
            Collective::Scatter { send: blocks, .. } | Collective::Alltoall { receive: blocks, .. } => {
                blocks.each().is_some_and(|each| self.carries_parcels(each))
            }
            Collective::Barrier => true,
            Collective::Exchange { .. } => false,
        }
    }

    /// A long block that has one reader goes as a message, which the kernel may copy faster than a stream does.
    #[inline(always)]
    pub fn carries_bcast(&self, len: usize) -> bool {
        self.size > 2 || len < STEP_COST
    }

    #[inline(always)]
    pub fn carries_parcels(&self, len: usize) -> bool {
        len <= STEP_COST / 2 || len <= CHUNK / (self.size - 1)
    }

    /// A gather takes one step, since its senders do not know each other's lengths.
    #[inline(always)]
    pub fn carries_gathered(&self, len: usize) -> bool {
        len <= STEP_COST && self.carries_parcels(len)
    }

    /// Whether a rank had better read all of every operand than share the work out and take a second step. Between two
    /// ranks, sharing only saves anything if they would otherwise both do the work.
    #[inline]
    pub(super) fn reads_all(&self, len: usize, everyone: bool) -> bool {
        match self.size {
            2 => !everyone || len <= 2 * STEP_COST,
            size => len.saturating_mul(size - 2) <= STEP_COST,
        }
    }
}

/// The length of the pieces of a stream: short enough that its readers soon work beside its writer.
#[inline]
fn streaming(len: usize, unit: usize) -> usize {
    if len <= STEP_COST {
        return len;
    }
    ((len / 4).next_multiple_of(64).clamp(STEP_COST, CHUNK) / unit).max(1) * unit
}

/// Writes to an area, as much as it holds.
#[inline(always)]
fn fill(area: Span, data: &Buffer) {
    area.prepare_to_write();
    Buffer::from(area).copy_from(data);
}

/// A step in which each rank leaves a parcel of up to `stride` bytes for each other.
#[derive(Clone, Copy)]
struct Deal {
    step: Step,
    stride: usize,
    /// Whether parcels lie in their readers' areas.
    crossed: bool,
}

impl Pen<'_> {
    /// Runs a collective that [suits](Board::suits) the board, and gives the unfilled bytes.
    #[inline]
    pub async fn perform(&self, collective: &Collective) -> Result<usize> {
        let outcome = match collective {
            Collective::Bcast { data, root } => {
                return self.unfilled(*root, self.bcast(data, *root).await?, data.len());
            }
            Collective::Gather { send, receive, root } => return self.gather(send, receive, *root, drop).await,
            Collective::Allgather { send, receive } => return self.allgather(send, receive).await,
            Collective::Scatter { send, receive, root } => {
                return self.unfilled(*root, self.scatter(send, receive, *root).await?, send.longest());
            }
            Collective::Barrier | Collective::Exchange { .. } => self.barrier().await,
            Collective::Alltoall { send, receive } => self.alltoall(send.as_ref().unwrap_or(receive), receive).await,
            Collective::Reduce { data, root } if self.board.reads_all(data.send.len(), root.is_none()) => {
                let (Board { rank, size, .. }, tree) = (self.board, Tree::new(self.board.size));
                let count = if root.is_none_or(|root| root == *rank) { *size } else { 0 };
                self.reduce_whole(data, *root != Some(*rank), count, move |ranks| tree.middle(ranks)).await
            }
            Collective::Reduce { data, root } => self.reduce_by_shares(data, *root).await,
            Collective::ReduceScatter { data, shares, in_place } => self.reduce_scatter(data, shares, *in_place).await,
            Collective::Scan { data, inclusive } => {
                let Board { rank, size, .. } = self.board;
                self.reduce_whole(data, rank + 1 < *size, rank + usize::from(*inclusive), scan_middle).await
            }
        };
        outcome.map(|()| 0)
    }

    /// The other ranks, starting with the next.
    #[inline]
    fn others(&self) -> impl Iterator<Item = usize> + use<> {
        (self.board.rank + 1..self.board.size).chain(0..self.board.rank)
    }

    /// Where `writer` leaves its parcel for `reader`, which may be itself.
    #[inline]
    fn parcel(&self, deal: Deal, writer: usize, reader: usize, len: usize) -> Span {
        let (owner, other) = if deal.crossed { (reader, writer) } else { (writer, reader) };
        let index = if other > owner { other - owner - 1 } else { self.board.size + other - owner - 1 };
        self.area(deal.step, owner).within(index * deal.stride, len).expect("the area has room for all parcels")
    }

    /// Starts a step with room for so many `parcels` from each rank.
    #[inline]
    async fn open_deal(&self, stride: usize, parcels: usize) -> Result<Deal> {
        let step = self.open(stride * parcels).await?;
        Ok(Deal { step, stride, crossed: step.crosses })
    }

    /// Leaves `parcel(rank)` for each other rank, and posts the step.
    #[inline]
    fn deal(&self, deal: Deal, parcel: impl Fn(usize) -> Buffer) {
        for rank in self.others() {
            fill(self.parcel(deal, self.board.rank, rank, deal.stride), &parcel(rank));
        }
        self.post(deal.step);
    }

    /// Calls `read` for each other rank, once it has posted.
    #[inline]
    async fn collect(&self, step: Step, mut read: impl FnMut(usize)) -> Result<()> {
        for rank in self.others() {
            self.wait(step, rank..rank + 1).await?;
            read(rank);
        }
        self.heard_all(step);
        Ok(())
    }

    #[inline]
    async fn barrier(&self) -> Result<()> {
        let step = self.open(0).await?;
        self.post(step);
        self.wait(step, 0..self.board.size).await?;
        self.heard_all(step);
        Ok(())
    }

    /// Takes a step in which this rank only waits for `root`.
    #[inline]
    async fn hear(&self, root: usize) -> Result<Step> {
        let step = self.open(0).await?;
        self.post(step);
        self.wait(step, root..root + 1).await?;
        Ok(step)
    }

    /// Gives the root's length, and moves the data if the board [carries](Board::carries_bcast) so much.
    #[inline]
    pub async fn bcast(&self, data: &Buffer, root: usize) -> Result<usize> {
        if self.board.rank != root {
            return self.receive_bcast(self.hear(root).await?, data, root).await;
        }
        let carried = if self.board.carries_bcast(data.len()) { data.len() } else { 0 };
        let len = streaming(carried, 1);
        for offset in pieces(carried, len) {
            let step = self.open(len.min(carried - offset)).await?;
            fill(self.area(step, root), &piece(data, offset, len));
            self.sending(data.len()).post(step);
        }
        Ok(data.len())
    }

    /// The rest of [`bcast`](Self::bcast) for a rank that has heard the root's first step.
    #[inline]
    pub(super) async fn receive_bcast(&self, mut step: Step, room: &Buffer, root: usize) -> Result<usize> {
        let sent = self.sent_by(root, step);
        let carried = if self.board.carries_bcast(sent) { sent } else { 0 };
        let len = streaming(carried, 1);
        for offset in pieces(carried, len) {
            if offset > 0 {
                step = self.hear(root).await?;
            }
            piece(room, offset, len).copy_from(&self.area(self.widen(step, len.min(carried - offset)), root).into());
        }
        Ok(sent)
    }

    /// Moves the blocks that the board [carries](Board::carries_gathered), and gives the unfilled bytes. The root calls
    /// `long` with each rank whose block is too long for it.
    pub async fn gather(
        &self,
        send: &Buffer,
        receive: &Blocks,
        root: usize,
        mut long: impl FnMut(usize),
    ) -> Result<usize> {
        let (board, me) = (self.board, self.board.rank);
        let step = self.open(if me != root && board.carries_gathered(send.len()) { send.len() } else { 0 }).await?;
        // Any of the others may be using the step's chunk.
        self.widen(step, CHUNK);
        fill(self.notice(step, me), send);
        self.sending(send.len()).post(step);
        let mut unfilled = Ok(0);
        if me == root {
            copy(&receive.of(me), send);
            let read = |rank| {
                let (sent, room) = (self.sent_by(rank, step), receive.of(rank));
                match board.carries_gathered(sent) {
                    true => room.copy_from(&self.notice(self.widen(step, sent), rank).into()),
                    false => long(rank),
                }
                if let Ok(sum) = unfilled {
                    unfilled = self.unfilled(rank, sent, room.len()).map(|left| sum + left);
                }
            };
            self.collect(step, read).await?;
        }
        unfilled
    }

    /// Only a rank that does not fill its block says how much it sends.
    async fn allgather(&self, send: &Buffer, receive: &Blocks) -> Result<usize> {
        let (me, longest) = (self.board.rank, receive.longest());
        let pen = if send.len() < receive.len_of(me) { self.sending(send.len()) } else { *self };
        let (len, mut unfilled) = (longest.min(CHUNK), 0);
        for offset in pieces(longest, len) {
            let (step, mine) = (self.open(len).await?, piece(send, offset, len));
            fill(self.notice(step, me), &mine);
            pen.post(step);
            copy(&piece(&receive.of(me), offset, len), &mine);
            let read = |rank| {
                let mut room = piece(&receive.of(rank), offset, len);
                if let Some(sent) = self.board.posted(rank, step.number).own_size() {
                    let filled = piece(&room, 0, sent.saturating_sub(offset));
                    unfilled += room.len() - filled.len();
                    room = filled;
                }
                room.copy_from(&self.notice(step, rank).into());
            };
            self.collect(step, read).await?;
        }
        Ok(unfilled)
    }

    /// Gives the length of the root's blocks, and moves them if the board [carries](Board::carries_parcels) them.
    pub async fn scatter(&self, send: &Blocks, receive: &Buffer, root: usize) -> Result<usize> {
        let (me, parcels) = (self.board.rank, self.board.size - 1);
        let mut heard = if me == root { None } else { Some(self.hear(root).await?) };
        let each = heard.map_or_else(|| send.longest(), |step| self.sent_by(root, step));
        let carried = if self.board.carries_parcels(each) { each } else { 0 };
        let len = parcel_len(streaming(carried, 1), parcels, 1);
        for offset in pieces(carried, len) {
            let mine = piece(receive, offset, len.min(carried - offset));
            if me == root {
                let block = |rank| piece(&send.of(rank), offset, len);
                self.sending(each).deal(self.open_deal(len, parcels).await?, block);
                copy(&mine, &block(me));
            } else {
                let step = match heard.take() {
                    Some(step) => step,
                    None => self.hear(root).await?,
                };
                let step = self.widen(step, len * parcels);
                mine.copy_from(&self.parcel(Deal { step, stride: len, crossed: step.crosses }, root, me, len).into());
            }
        }
        Ok(each)
    }

    /// Works in place too, since each piece has left before another takes its place.
    async fn alltoall(&self, send: &Blocks, receive: &Blocks) -> Result<()> {
        let (me, parcels, each) = (self.board.rank, self.board.size - 1, receive.longest());
        let len = parcel_len(each, parcels, 1);
        for offset in pieces(each, len) {
            let outgoing = |rank| piece(&send.of(rank), offset, len);
            let incoming = |rank| piece(&receive.of(rank), offset, len);
            let deal = self.open_deal(len, parcels).await?;
            self.deal(deal, outgoing);
            copy(&incoming(me), &outgoing(me));
            self.collect(deal.step, |rank| incoming(rank).copy_from(&self.parcel(deal, rank, me, len).into())).await?;
        }
        Ok(())
    }

    /// This rank posts its operand if any other `needs` it, and reduces those of the first `count` ranks.
    #[inline]
    async fn reduce_whole(
        &self,
        data: &Operands,
        needs: bool,
        count: usize,
        middle: impl Fn(&Range<usize>) -> usize,
    ) -> Result<()> {
        let (board, len) = (self.board, streaming(data.send.len(), data.unit()));
        for offset in pieces(data.send.len(), len) {
            let mine = piece(&data.send, offset, len);
            let step = self.open(mine.len()).await?;
            if needs {
                fill(self.notice(step, board.rank), &mine);
            }
            self.post(step);
            if count > 0 {
                self.wait(step, 0..count).await?;
                let operand = |rank| if rank == board.rank { mine.clone() } else { self.notice(step, rank).into() };
                let result = data.receive.slice(offset, mine.len());
                evaluate(&data.reducer, count, &middle, operand, &board.scratch.whole(), &result)?;
            }
            if count == board.size {
                self.heard_all(step);
            }
        }
        Ok(())
    }

    /// Reduces what the other ranks have dealt to this one, and its own operand.
    async fn reduce_dealt(&self, deal: Deal, data: &Operands, mine: &Buffer, result: &Buffer) -> Result<()> {
        let (board, tree) = (self.board, Tree::new(self.board.size));
        self.wait(deal.step, 0..board.size).await?;
        self.heard_all(deal.step);
        let operand = |rank| {
            if rank == board.rank { mine.clone() } else { self.parcel(deal, rank, board.rank, mine.len()).into() }
        };
        let middle = |ranks: &Range<usize>| tree.middle(ranks);
        evaluate(&data.reducer, board.size, middle, operand, &board.scratch.whole(), result)
    }

    async fn reduce_scatter(&self, data: &Operands, shares: &Shares, in_place: bool) -> Result<()> {
        let (me, size, longest) = (self.board.rank, self.board.size, shares.longest());
        let len = parcel_len(longest, size, data.unit());
        for offset in pieces(longest, len) {
            let share = |rank| piece(&part(&data.send, shares.of(rank)), offset, len);
            let (deal, mut mine) = (self.open_deal(len, size).await?, share(me));
            self.deal(deal, share);
            // In place, the result may cover a part of this rank's operand, but nothing that a later step needs.
            if in_place {
                mine = self.parcel(deal, me, me, mine.len()).into();
                mine.copy_from(&share(me));
            }
            self.reduce_dealt(deal, data, &mine, &piece(&data.receive, offset, len)).await?;
        }
        Ok(())
    }

    /// Each rank reduces a piece of its share, and leaves the result in place of the next rank's parcel, whose cache
    /// lines it has just fetched. A second step tells the others.
    async fn reduce_by_shares(&self, data: &Operands, root: Option<usize>) -> Result<()> {
        let (me, size) = (self.board.rank, self.board.size);
        let shares = Shares::split(data.send.len(), size, data.unit());
        let len = parcel_len(shares.longest(), size - 1, data.unit());
        for offset in pieces(shares.longest(), len) {
            let share = |whole, rank| piece(&part(whole, shares.of(rank)), offset, len);
            let deal = Deal { step: self.open((len * (size - 1)).max(INLINE + 1)).await?, stride: len, crossed: false };
            let result = |rank| Buffer::from(self.parcel(deal, (rank + 1) % size, rank, len));
            self.deal(deal, |rank| share(&data.send, rank));
            let mine = share(&data.send, me);
            self.reduce_dealt(deal, data, &mine, &result(me).slice(0, mine.len())).await?;
            let reduced = self.open(0).await?;
            self.prolong(deal.step, reduced);
            self.post(reduced);
            if root.is_none_or(|root| root == me) {
                let read = |rank| share(&data.receive, rank).copy_from(&result(rank));
                read(me);
                self.collect(reduced, read).await?;
            }
        }
        Ok(())
    }
}

/// The longest piece, in whole `unit`s, of which an area holds so many `parcels`.
#[inline]
fn parcel_len(longest: usize, parcels: usize, unit: usize) -> usize {
    if longest.saturating_mul(parcels) <= CHUNK { longest } else { (((CHUNK / parcels) & !63) / unit).max(1) * unit }
}
