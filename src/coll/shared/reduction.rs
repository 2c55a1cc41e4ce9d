//! Reductions and scans.

use std::ops::Range;

use super::flags::Place;
use super::memory::Area;
use super::schedule::{Needs, Outcome, Piece, Schedule, Step};
use super::workspace::Workspace;
use crate::base::error::Result;
use crate::coll::collective::{Operands, Shares, part};
use crate::coll::plan::SHORT;
use crate::coll::tree::{Evaluation, Order};
use crate::datatype::Buffer;
use crate::op::Reduction;

/// Reduces the operands of the first `count` ranks.
#[inline(always)]
fn evaluate<'a>(
    workspace: &'a Workspace,
    reducer: &Reduction,
    (order, count): (Order, usize),
    operand: impl Fn(usize) -> Area<'a>,
    result: Area<'a>,
) -> Result<()> {
    match count {
        1 => result.copy_from(&operand(0)),
        2 => result.combine(reducer, &operand(0), &operand(1))?,
        _ => {
            let (reducer, len) = (reducer.clone(), result.size());
            let middle = move |ranks: &Range<usize>| order.middle(ranks);
            let temporary = move |index: usize| workspace.scratch.area(index * len, len);
            let combine = move |left: &Area, right: &Area, out: &Area| out.combine(&reducer, left, right);
            Evaluation { middle, operand, temporary, combine }.join(0..count, &result.clone(), 0)?;
        }
    }
    Ok(())
}

/// Each rank that gets a result reads all the operands that go into it.
pub struct ReadAll<'a> {
    data: &'a Operands,
    /// Whether another rank needs this one's operand.
    is_needed: bool,
    /// This rank reduces the operands of so many ranks.
    count: usize,
    order: Order,
    piece: Piece,
}

impl<'a> ReadAll<'a> {
    #[inline(always)]
    fn new(data: &'a Operands, is_needed: bool, count: usize, order: Order) -> Self {
        ReadAll { data, is_needed, count, order, piece: Piece::first_of_stream(data.send.len(), 1, data.unit()) }
    }

    #[inline(always)]
    pub fn reduce(&Workspace { rank, size, .. }: &Workspace, data: &'a Operands, root: Option<usize>) -> Self {
        let count = if root.is_none_or(|root| root == rank) { size } else { 0 };
        ReadAll::new(data, root != Some(rank), count, Order::Reduction { size })
    }

    #[inline(always)]
    pub fn scan(&Workspace { rank, size, .. }: &Workspace, data: &'a Operands, inclusive: bool) -> Self {
        ReadAll::new(data, rank + 1 < size, rank + usize::from(inclusive), Order::Scan { size })
    }
}

impl Schedule for ReadAll<'_> {
    #[inline(always)]
    fn next(&self, _: &Workspace) -> Needs {
        Needs { room: self.piece.within(self.data.send.len()), sends: None, awaited: 0..self.count }
    }

    #[inline(always)]
    fn write(&self, step: Step) {
        let (area, mine) = (step.for_all(step.workspace.rank), self.piece.of(&self.data.send));
        match self.is_needed {
            true if self.count == step.workspace.size => area.write(&mine),
            true => area.write_one_way(&mine, &step.workspace.stores),
            false => {}
        }
    }

    #[inline(always)]
    fn read(&mut self, step: Step) -> Result<Option<Outcome>> {
        if self.count > 0 {
            // Our own area may have gone to the core that read it.
            let mine = Area::of(self.piece.of(&self.data.send));
            let result = Area::of(self.piece.of(&self.data.receive));
            evaluate(
                step.workspace,
                &self.data.reducer,
                (self.order, self.count),
                #[inline(always)]
                move |rank| if rank == step.workspace.rank { mine.clone() } else { step.for_all(rank) },
                result,
            )?;
        }
        Ok(self.piece.finish().then(|| Outcome::Done(0)))
    }
}

/// Each rank writes a piece of every other's share, and reduces the pieces of its own.
pub struct ReduceScatter<'a> {
    data: &'a Operands,
    shares: &'a Shares,
    in_place: bool,
    piece: Piece,
}

impl<'a> ReduceScatter<'a> {
    #[inline(always)]
    pub fn new(workspace: &Workspace, data: &'a Operands, shares: &'a Shares, in_place: bool) -> Self {
        ReduceScatter { data, shares, in_place, piece: Piece::first(shares.longest(), workspace.size, data.unit()) }
    }

    #[inline(always)]
    fn share(&self, rank: usize) -> Buffer {
        self.piece.of(&part(&self.data.send, self.shares.of(rank)))
    }
}

impl Schedule for ReduceScatter<'_> {
    #[inline(always)]
    fn next(&self, workspace: &Workspace) -> Needs {
        Needs { room: self.piece.len * workspace.size, sends: None, awaited: 0..workspace.size }
    }

    #[inline(always)]
    fn write(&self, step: Step) {
        // In place, the result may cover a part of this rank's own share, but nothing that a later step needs.
        let me = step.workspace.rank;
        for rank in step.workspace.others().chain(self.in_place.then_some(me)) {
            step.block(me, rank, self.piece.len).write(&self.share(rank));
        }
    }

    #[inline(always)]
    fn read(&mut self, step: Step) -> Result<Option<Outcome>> {
        let (&Workspace { rank: me, size, .. }, result) = (step.workspace, self.piece.of(&self.data.receive));
        let operand = |rank| match rank == me && !self.in_place {
            true => Area::of(self.share(me)),
            false => step.block(rank, me, self.piece.len).part(0, result.len()),
        };
        let order = (Order::Reduction { size }, size);
        evaluate(step.workspace, &self.data.reducer, order, operand, Area::of(result.clone()))?;
        Ok(self.piece.finish().then(|| Outcome::Done(0)))
    }
}

/// Each rank reduces a piece of its share, and leaves the result in place of the next rank's operand, whose cache lines
/// it has just fetched. A second step tells the others.
pub struct ByShares<'a> {
    data: &'a Operands,
    gets_result: bool,
    shares: Shares,
    piece: Piece,
    /// The number and the room of the step whose areas hold the results, once this rank has left its own.
    reduced: Option<(u64, usize)>,
}

impl<'a> ByShares<'a> {
    pub fn new(&Workspace { rank, size, .. }: &Workspace, data: &'a Operands, root: Option<usize>) -> Self {
        let shares = Shares::split(data.send.len(), size, data.unit());
        let piece = Piece::first(shares.longest(), size - 1, data.unit());
        ByShares { data, gets_result: root.is_none_or(|root| root == rank), shares, piece, reduced: None }
    }

    fn share(&self, whole: &Buffer, rank: usize) -> Buffer {
        self.piece.of(&part(whole, self.shares.of(rank)))
    }

    fn result<'b>(&self, step: Step<'b>, rank: usize) -> Area<'b> {
        step.block_in((rank + 1) % step.workspace.size, rank, self.piece.len)
    }
}

impl Schedule for ByShares<'_> {
    fn next(&self, &Workspace { size, .. }: &Workspace) -> Needs {
        match self.reduced {
            // Only a whole chunk may be read in a later step.
            None => Needs { room: (self.piece.len * (size - 1)).max(SHORT + 1), sends: None, awaited: 0..size },
            Some(_) => Needs { room: 0, sends: None, awaited: 0..if self.gets_result { size } else { 0 } },
        }
    }

    fn write(&self, step: Step) {
        for rank in step.workspace.others().filter(|_| self.reduced.is_none()) {
            step.block_in(step.workspace.rank, rank, self.piece.len).write(&self.share(&self.data.send, rank));
        }
    }

    fn read(&mut self, step: Step) -> Result<Option<Outcome>> {
        let (workspace @ &Workspace { rank: me, size, .. }, data) = (step.workspace, self.data);
        let Some((number, room)) = self.reduced.take() else {
            let mine = self.share(&data.send, me);
            let operand = |rank| match rank == me {
                true => Area::of(mine.clone()),
                false => step.block_in(rank, me, self.piece.len).part(0, mine.len()),
            };
            let result = self.result(step, me).part(0, mine.len());
            workspace.cursor.note_use(step.number, Place::Chunk, step.number + 1);
            evaluate(workspace, &data.reducer, (Order::Reduction { size }, size), operand, result)?;
            self.reduced = Some((step.number, step.room));
            return Ok(None);
        };
        for rank in std::iter::once(me).chain(workspace.others()).filter(|_| self.gets_result) {
            self.result(Step { number, room, ..step }, rank).read(&self.share(&data.receive, rank));
        }
        Ok(self.piece.finish().then(|| Outcome::Done(0)))
    }
}
