//! What an algorithm on a workspace has to say, and what it is given to do so.

use std::ops::Range;

use super::flags::{INLINE, Place};
use super::memory::{Area, CHUNKS, FLAGS};
use super::workspace::{Bank, Workspace};
use crate::base::error::Result;
use crate::coll::collective::{Collective, piece};
use crate::coll::plan::{Algorithm, CHUNK, Operation, SHORT, STEP_COST, Shape, plan};
use crate::coll::signature::Signature;
use crate::datatype::Buffer;
use crate::sys::cache::prefetch;

/// One rank's part in a collective, as a series of steps. It never waits: its driver does that between the methods.
pub trait Schedule {
    fn next(&self, workspace: &Workspace) -> Needs;

    /// Comes before this rank's flag is set.
    fn write(&self, _step: Step) {}

    /// Does what needs no other rank's data, while the flags travel.
    #[inline(always)]
    fn meanwhile(&self, _: Step) {}

    /// Comes once the awaited ranks have set theirs. `None` asks for another step.
    fn read(&mut self, step: Step) -> Result<Option<Outcome>>;
}

/// What a rank needs for one step.
pub struct Needs {
    /// The bytes in each rank's area, or none if this rank is yet to learn that and writes nothing.
    pub room: usize,
    /// How much this rank sends in the whole call, if the others cannot know.
    pub sends: Option<usize>,
    /// The ranks whose flags it waits for.
    pub awaited: Range<usize>,
}

pub enum Outcome {
    /// With so many bytes unfilled.
    Done(usize),
    /// The data is too long for the workspace, so messages have to move it.
    ByMessages,
    /// The blocks that messages must still move, and the result for the others.
    Partly(Box<(Collective, Result<usize>)>),
}

#[inline(always)]
pub fn place_for(room: usize) -> Place {
    match room {
        _ if room <= INLINE => Place::Flag,
        _ if room <= SHORT => Place::PartOfChunk,
        _ => Place::Chunk,
    }
}

#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub workspace: &'a Workspace,
    pub signature: Signature,
    pub number: u64,
    pub room: usize,
    pub bank: Bank,
}

impl<'a> Step<'a> {
    /// The same step, now that this rank has learnt that others have areas of `room` bytes in it.
    #[inline(always)]
    pub fn widen(self, room: usize) -> Self {
        self.workspace.cursor.note_use(self.number, place_for(room), self.number);
        Step { room, ..self }
    }

    #[inline(always)]
    pub fn area(self, rank: usize) -> Area<'a> {
        self.workspace.memory.area(self.workspace.slot(self.bank, rank), self.number, place_for(self.room), self.room)
    }

    /// Whether data for one reader lies in that reader's area. It does on every other use of the memory, so that in an
    /// exchange each rank writes where it last read: its core then already owns those cache lines.
    #[inline(always)]
    fn crosses(self) -> bool {
        match place_for(self.room) {
            _ if self.bank != Bank::Only => false,
            Place::Flag => false,
            Place::PartOfChunk => self.number as usize & FLAGS != 0,
            Place::Chunk => self.number as usize & CHUNKS != 0,
        }
    }

    /// Where `writer` leaves what it has for all the others.
    #[inline(always)]
    pub fn for_all(self, writer: usize) -> Area<'a> {
        self.area(writer ^ usize::from(self.workspace.size == 2 && self.crosses()))
    }

    /// Where `writer` leaves a block of `len` bytes for `reader`, in a step that has such a block for each.
    #[inline(always)]
    pub fn block(self, writer: usize, reader: usize, len: usize) -> Area<'a> {
        match self.bank {
            Bank::Only if self.crosses() => self.block_in(reader, writer, len),
            Bank::Only => self.block_in(writer, reader, len),
            // Short blocks for neighbouring ranks then share their cache lines alike in every writer's area.
            _ => self.area(writer).part(reader * len, len),
        }
    }

    /// The block for `other` in the area of `owner`. That for the owner itself comes last.
    #[inline(always)]
    pub fn block_in(self, owner: usize, other: usize, len: usize) -> Area<'a> {
        let index = if other > owner { other - owner - 1 } else { self.workspace.size + other - owner - 1 };
        self.area(owner).part(index * len, len)
    }

    /// What `rank` has said that it [sends](Needs::sends), if anything.
    #[inline(always)]
    pub fn sent_by(self, rank: usize) -> Option<usize> {
        self.workspace.signature(self.bank, rank, self.number).own_size()
    }

    /// Starts to fetch the flag of `rank`, so that those of several ranks travel side by side.
    pub fn expect(self, rank: usize) {
        prefetch(std::ptr::from_ref(self.workspace.flag(self.bank, rank, self.number)).cast());
    }

    /// How much of `room` stays unfilled when `sent` bytes come from a rank. They must fit.
    #[inline(always)]
    pub fn unfilled(self, from: usize, sent: usize, room: usize) -> Result<usize> {
        if sent == room { Ok(0) } else { self.signature.unfilled(self.workspace.outer(from), sent, room) }
    }
}

impl Workspace {
    /// The other ranks, starting with the next.
    #[inline(always)]
    pub(super) fn others(&self) -> impl Iterator<Item = usize> + use<> {
        let Workspace { rank, size, .. } = *self;
        (rank + 1..rank + size).map(move |other| if other < size { other } else { other - size })
    }

    /// How many [blocks](Step::block) an area holds.
    #[inline(always)]
    pub(super) fn blocks(&self) -> usize {
        self.size - usize::from(self.is_small())
    }

    /// Whether blocks of `len` bytes go through the workspace.
    #[inline(always)]
    pub(super) fn carries(&self, operation: Operation, len: usize) -> bool {
        plan(Shape::even(operation, len), self.ranks()) == Algorithm::Shared
    }
}

/// The piece of each block that a step moves. Even empty blocks take one step.
#[derive(Clone, Copy)]
pub struct Piece {
    offset: usize,
    pub len: usize,
    /// The length of the longest block.
    total: usize,
}

impl Piece {
    /// The first piece of blocks of `total` bytes, of which an area has to hold so many `blocks`, cut at whole `unit`s.
    #[inline(always)]
    pub fn first(total: usize, blocks: usize, unit: usize) -> Piece {
        let fits = total.saturating_mul(blocks) <= CHUNK;
        Piece { offset: 0, len: if fits { total } else { (((CHUNK / blocks) & !63) / unit).max(1) * unit }, total }
    }

    /// The same for data that flows one way. Its pieces are short enough that readers soon work beside the writer.
    #[inline(always)]
    pub fn first_of_stream(total: usize, blocks: usize, unit: usize) -> Piece {
        let len = match total {
            ..=STEP_COST => total,
            _ => ((total / 4).next_multiple_of(64).clamp(STEP_COST, CHUNK) / unit).max(1) * unit,
        };
        Piece { total, ..Piece::first(len, blocks, unit) }
    }

    #[inline(always)]
    pub fn of(self, block: &Buffer) -> Buffer {
        piece(block, self.offset, self.len)
    }

    /// How many bytes of this piece a block of `len` bytes has.
    #[inline(always)]
    pub fn within(self, len: usize) -> usize {
        len.saturating_sub(self.offset).min(self.len)
    }

    /// Moves on to the next piece. Returns true if this was the last.
    #[inline(always)]
    pub fn finish(&mut self) -> bool {
        self.offset += self.len;
        self.offset >= self.total
    }
}
