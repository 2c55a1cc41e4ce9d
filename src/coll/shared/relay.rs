//! Passes a payload up a hierarchy's tree and down again, in pieces, so that each byte crosses each edge once.
//!
//! Each level of the tree is a step, which every rank takes. One that has no part in it only sets its flag. So a
//! rank always sets its flag for a step before it waits in that step, and ranks that disagree find out.

use std::ops::Range;

use super::driver::Driver;
use super::hierarchy::{Branch, Hierarchy, Path, SHARES};
use super::memory::Area;
use super::payload::{Payload, overlap};
use super::schedule::Step;
use super::workspace::Workspace;
use crate::base::error::Result;
use crate::coll::collective::Operands;
use crate::coll::plan::{CHUNK, RELAYED};
use crate::coll::tree::{Evaluation, Tree, temporaries};

/// A share is no shorter than this, since each costs its readers a flag.
const LEAST_SHARE: usize = 1 << 10;

pub struct Relay<'a> {
    driver: Driver<'a>,
    workspace: &'a Workspace,
    hierarchy: &'a Hierarchy,
    payload: &'a Payload<'a>,
    /// The payload's length, if some rank has told it. It travels with the flags.
    told: Option<usize>,
    /// Where the present piece starts. `None` is a first piece that tells the length, and holds short data too.
    offset: Option<usize>,
}

impl<'a> Relay<'a> {
    /// Returns the length, if some rank has told it.
    pub async fn perform(driver: Driver<'a>, hierarchy: &Hierarchy, payload: &Payload<'_>) -> Result<Option<usize>> {
        let offset = matches!(payload, Payload::Reduction { .. }).then_some(0);
        let (workspace, told) = (driver.workspace, payload.len_to_tell());
        let mut relay = Relay { driver, workspace, hierarchy, payload, told, offset };
        loop {
            let first_step = workspace.tree_cursor.next_step();
            let passed = async {
                relay.go_up().await?;
                relay.go_down().await
            };
            passed.await.inspect_err(|_| workspace.abandon(driver.signature))?;
            if payload.synchronizes() {
                workspace.tree_cursor.note_cleared(first_step);
                // That spares later calls in the other bank a look at the flags of all. Only its last step may still be read.
                workspace.cursor.note_cleared(workspace.cursor.next_step() - 1);
            }
            if relay.piece().end == relay.len() {
                return Ok(relay.told);
            }
            relay.offset = Some(relay.piece().end);
        }
    }

    fn len(&self) -> usize {
        self.told.unwrap_or_else(|| self.payload.expected_len())
    }

    fn operands(&self) -> Option<&'a Operands> {
        if let Payload::Reduction { data, .. } = self.payload { Some(data) } else { None }
    }

    fn unit(&self) -> usize {
        self.operands().map_or(1, Operands::unit)
    }

    fn piece(&self) -> Range<usize> {
        match self.offset {
            None => 0..if self.len() <= RELAYED { self.len() } else { 0 },
            Some(offset) => offset..self.len().min(offset + CHUNK / self.unit() * self.unit()),
        }
    }

    /// The length of the piece's shares, and their number.
    fn shares(&self) -> (usize, usize) {
        let len = self.piece().len();
        if len <= RELAYED {
            return (RELAYED, 1);
        }
        let each = len.div_ceil(SHARES).max(LEAST_SHARE).next_multiple_of(64).next_multiple_of(self.unit());
        (each, len.div_ceil(each))
    }

    fn bytes_of(&self, share: usize) -> Range<usize> {
        let (piece, (each, _)) = (self.piece(), self.shares());
        overlap(&piece, &(piece.start + share * each..piece.start + (share + 1) * each))
    }

    /// The part of a share that lies within `run`, if there is any.
    fn within(&self, share: usize, run: &Range<usize>) -> Option<Range<usize>> {
        Some(overlap(&self.bytes_of(share), run)).filter(|bytes| !bytes.is_empty())
    }

    /// Where `rank` has put these bytes in `step`.
    fn posted(&self, step: Step<'a>, rank: usize, bytes: &Range<usize>) -> Area<'a> {
        let piece = self.piece();
        Step { room: piece.len(), ..step }.area(rank).part(bytes.start - piece.start, bytes.len())
    }

    /// Where a leader keeps these bytes between steps.
    fn held(&self, bytes: &Range<usize>) -> Area<'a> {
        self.workspace
            .scratch
            .area(temporaries(self.workspace.size) * CHUNK + bytes.start - self.piece().start, bytes.len())
    }

    /// What this rank has of these bytes on its way up: at its lowest branch only its own.
    fn gathered(&self, bytes: &Range<usize>, is_lowest: bool) -> Area<'a> {
        if is_lowest { Area::of(self.payload.own(bytes.clone())) } else { self.held(bytes) }
    }

    /// Takes the next step, in which this rank posts each of these `parts`.
    async fn post(&self, parts: impl Iterator<Item = (Range<usize>, Area<'a>)>) -> Result<Step<'a>> {
        let mut parts = parts.peekable();
        let room = if parts.peek().is_some() { self.piece().len() } else { 0 };
        let step = self.driver.begin_among_neighbours(self.hierarchy, room).await?;
        if self.shares().1 > 1 {
            self.hierarchy.note_shared(step.number);
        }
        parts.for_each(|(bytes, data)| self.posted(step, self.workspace.rank, &bytes).write_from(&data));
        self.driver.tell_neighbours(self.hierarchy, step, self.told);
        Ok(step)
    }

    async fn hear(&mut self, step: Step<'a>, rank: usize) -> Result<()> {
        self.driver.wait_for(step, rank).await?;
        self.told = self.told.or_else(|| step.sent_by(rank));
        Ok(())
    }

    fn way_up(&self) -> &'a Path {
        if self.operands().is_some() { &self.hierarchy.reduction } else { &self.hierarchy.nearest }
    }

    /// Leaves each share whole with its leader at the top.
    async fn go_up(&mut self) -> Result<()> {
        let (path, me) = (self.way_up(), self.workspace.rank);
        for depth in (0..path.height).rev() {
            let (branch, is_lowest) = (path.branches.get(depth), depth + 1 == path.branches.len());
            let passed_up = |share| {
                let child = branch.filter(|branch| branch.leader(share) != me)?.own_child();
                let bytes =
                    self.within(share, &self.payload.given_by(&child.places).filter(|_| child.leader(share) == me)?)?;
                Some((bytes.clone(), self.gathered(&bytes, is_lowest)))
            };
            let step = self.post((0..self.shares().1).filter_map(passed_up)).await?;
            for share in 0..self.shares().1 {
                if let Some(branch) = branch.filter(|branch| branch.leader(share) == me) {
                    self.join(step, branch, share, is_lowest).await?;
                }
            }
        }
        Ok(())
    }

    /// As the leader of `branch` for `share`, puts together what its children give.
    async fn join(&mut self, step: Step<'a>, branch: &Branch, share: usize, is_lowest: bool) -> Result<()> {
        let (me, payload) = (self.workspace.rank, self.payload);
        let givers =
            || branch.children.iter().filter_map(|child| Some((child.leader(share), payload.given_by(&child.places)?)));
        givers().for_each(|(rank, _)| step.expect(rank));
        for (rank, _) in givers().filter(|&(rank, _)| rank != me) {
            self.hear(step, rank).await?;
        }
        let given = |rank, bytes: &Range<usize>| match rank == me {
            true => self.gathered(bytes, is_lowest),
            false => self.posted(step, rank, bytes),
        };
        let Some(data) = self.operands() else {
            for (rank, bytes) in givers().filter_map(|(rank, run)| Some((rank, self.within(share, &run)?))) {
                self.held(&bytes).copy_from(&given(rank, &bytes));
            }
            return Ok(());
        };
        let (children, bytes, tree) = (&branch.children, self.bytes_of(share), Tree::new(self.workspace.size));
        let middle = |among: &Range<usize>| {
            let rank = tree.middle(&(children[among.start].places.start..children[among.end - 1].places.end));
            children.partition_point(|child| child.places.start < rank)
        };
        let operand = |child: usize| given(children[child].leader(share), &bytes);
        let temporary = |index: usize| self.workspace.scratch.area(index * bytes.len(), bytes.len());
        let combine = |left: &Area, right: &Area, out: &Area| out.combine(&data.reducer, left, right);
        Evaluation { middle, operand, temporary, combine }.join(0..children.len(), &self.held(&bytes), 0)
    }

    /// Brings each rank what it lacks.
    async fn go_down(&mut self) -> Result<()> {
        let (path, me, payload) = (&self.hierarchy.nearest, self.workspace.rank, self.payload);
        let top = &self.way_up().branches[0];
        for depth in 0..path.height {
            let Some(branch) = path.branches.get(depth) else {
                self.post(std::iter::empty()).await?;
                continue;
            };
            let source = |share| if depth == 0 { top.leader(share) } else { branch.leader(share) };
            let passed_down = |share| {
                let mut others = branch.children.iter().filter(|child| child.leader(share) != me);
                let is_wanted = source(share) == me && others.any(|child| payload.lacked_by(&child.places).is_some());
                is_wanted.then(|| (self.bytes_of(share), self.held(&self.bytes_of(share))))
            };
            let step = self.post((0..self.shares().1).filter_map(passed_down)).await?;
            let (child, is_lowest) = (branch.own_child(), depth + 1 == path.branches.len());
            let Some(lacked) = payload.lacked_by(&child.places) else { continue };
            for share in (0..self.shares().1).filter(|&share| child.leader(share) == me) {
                if source(share) == me {
                    if is_lowest {
                        payload.deliver(self.bytes_of(share), &self.held(&self.bytes_of(share)));
                    }
                    continue;
                }
                self.hear(step, source(share)).await?;
                for bytes in lacked.iter().filter_map(|run| self.within(share, run)) {
                    match self.posted(step, source(share), &bytes) {
                        area if is_lowest => payload.deliver(bytes, &area),
                        area => self.held(&bytes).copy_from(&area),
                    }
                }
            }
        }
        Ok(())
    }
}
