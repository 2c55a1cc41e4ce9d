//! What a collective call is to do, as data. All lengths and offsets are in packed bytes.
//!
//! `MPI_IN_PLACE` is a send buffer that is the same memory as its destination, unless a variant says otherwise.

use std::ops::Range;

use super::plan::{Operation, Shape};
use crate::datatype::Buffer;
use crate::op::{Builtin, Reduction};

/// The root's own `root` on an intercommunicator: `MPI_ROOT`.
pub const ROOT_HERE: usize = usize::MAX;
/// The `root` of the others in the root's group: `MPI_PROC_NULL`.
pub const ROOT_ELSEWHERE: usize = usize::MAX - 1;

#[derive(Clone)]
pub enum Collective {
    Barrier,
    Bcast {
        data: Buffer,
        root: usize,
    },
    /// Senders may fill their blocks to different lengths. Away from the root, `receive` only tells whether the blocks
    /// are even: see [`Blocks::unused`]. In place, the root's `send` is empty.
    Gather {
        send: Buffer,
        receive: Blocks,
        root: usize,
    },
    /// The reverse of a gather. The length of even blocks is the root's to say.
    Scatter {
        send: Blocks,
        receive: Buffer,
        root: usize,
    },
    /// All ranks agree on the lengths of `receive`, but `send` may be shorter than its block.
    Allgather {
        send: Buffer,
        receive: Blocks,
    },
    /// No `send` means in place.
    Alltoall {
        send: Option<Blocks>,
        receive: Blocks,
    },
    /// No `root` means that every rank gets the result.
    Reduce {
        data: Operands,
        root: Option<usize>,
    },
    /// In place, `data.receive` is the start of `data.send`.
    ReduceScatter {
        data: Operands,
        shares: Shares,
        in_place: bool,
    },
    Scan {
        data: Operands,
        inclusive: bool,
    },
    /// Transfers with the listed ranks. Those between one pair of ranks match in the order of the lists.
    Exchange {
        sends: Vec<(usize, Buffer)>,
        receives: Vec<(usize, Buffer)>,
    },
}

impl Collective {
    /// Whether every rank knows how much each of the others moves.
    pub(super) fn is_regular(&self) -> bool {
        match self {
            Collective::Gather { receive: blocks, .. }
            | Collective::Scatter { send: blocks, .. }
            | Collective::Alltoall { receive: blocks, .. } => blocks.each().is_some(),
            Collective::Exchange { .. } => false,
            _ => true,
        }
    }

    /// The bytes of the longest block, or of the operand.
    pub(super) fn longest(&self) -> usize {
        match self {
            Collective::Exchange { sends, receives } => {
                sends.iter().chain(receives).map(|(_, block)| block.len()).max().unwrap_or(0)
            }
            Collective::Gather { send: own, .. } | Collective::Scatter { receive: own, .. } => {
                own.len().max(self.shape().len)
            }
            _ => self.shape().len,
        }
    }

    /// The bytes that this rank puts in, or for a broadcast or a scatter gets out, among so many `ranks`.
    pub fn own_bytes(&self, ranks: usize) -> usize {
        match self {
            Collective::Gather { send: own, .. } | Collective::Allgather { send: own, .. } => own.len(),
            Collective::Scatter { receive: own, .. } => own.len(),
            Collective::Alltoall { send, receive } => match send.as_ref().unwrap_or(receive) {
                Blocks::Listed(blocks) => blocks.iter().map(Buffer::len).sum(),
                even => even.longest() * ranks,
            },
            Collective::Exchange { sends, .. } => sends.iter().map(|(_, block)| block.len()).sum(),
            _ => self.shape().len,
        }
    }

    pub(super) fn has_programs_operator(&self) -> bool {
        use Collective::{Reduce, ReduceScatter, Scan};
        matches!(self, Reduce { data, .. } | ReduceScatter { data, .. } | Scan { data, .. } if data.builtin.is_none())
    }

    #[inline(always)]
    pub(super) fn shape(&self) -> Shape {
        match self {
            Collective::Barrier => Shape::even(Operation::Barrier, 0),
            Collective::Bcast { data, .. } => Shape::even(Operation::Bcast, data.len()),
            Collective::Gather { receive, .. } => receive.shape(Operation::Gather),
            Collective::Scatter { send, .. } => send.shape(Operation::Scatter),
            Collective::Allgather { receive, .. } => receive.shape(Operation::Allgather),
            Collective::Alltoall { receive, .. } => receive.shape(Operation::Alltoall),
            Collective::Reduce { data, root: Some(_) } => data.shape(Operation::Reduce),
            Collective::Reduce { data, root: None } => data.shape(Operation::Allreduce),
            Collective::ReduceScatter { data, .. } => data.shape(Operation::ReduceScatter),
            Collective::Scan { data, .. } => data.shape(Operation::Scan),
            Collective::Exchange { .. } => Shape::even(Operation::Neighbourhood, 0),
        }
    }

    #[inline(always)]
    pub(super) fn root(&self) -> Option<usize> {
        match *self {
            Collective::Bcast { root, .. } | Collective::Gather { root, .. } | Collective::Scatter { root, .. } => {
                Some(root)
            }
            Collective::Reduce { root, .. } => root,
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct Operands {
    pub send: Buffer,
    /// Empty at a rank that gets no result.
    pub receive: Buffer,
    pub reducer: Reduction,
    /// The operator, unless it is the program's own.
    pub builtin: Option<Builtin>,
}

impl Operands {
    pub(super) fn with(&self, send: &Buffer, receive: &Buffer) -> Operands {
        Operands { send: send.clone(), receive: receive.clone(), reducer: self.reducer.clone(), builtin: self.builtin }
    }

    #[inline(always)]
    pub(super) fn shape(&self, operation: Operation) -> Shape {
        Shape { unit: self.unit(), commutes: self.reducer.is_commutative(), ..Shape::even(operation, self.send.len()) }
    }

    /// The bytes of one element, at which the data may be cut.
    #[inline(always)]
    pub(super) fn unit(&self) -> usize {
        self.reducer.unit()
    }
}

/// A block of data for each rank.
#[derive(Clone)]
pub enum Blocks {
    /// Every rank knows that all blocks are `each` bytes long.
    Even {
        whole: Buffer,
        each: usize,
    },
    /// The same, but they start `stride` bytes apart.
    Spaced {
        whole: Buffer,
        each: usize,
        stride: usize,
    },
    Listed(Vec<Buffer>),
}

impl Blocks {
    /// Stands for the root's blocks at another rank, which knows their length if they are even.
    pub fn unused(each: Option<usize>) -> Blocks {
        each.map_or(Blocks::Listed(Vec::new()), |each| Blocks::Even { whole: Buffer::empty(), each })
    }

    /// Cuts `whole` into `count` blocks.
    pub(super) fn cut(whole: &Buffer, shares: &Shares, count: usize) -> Blocks {
        Blocks::Listed((0..count).map(|rank| part(whole, shares.of(rank))).collect())
    }

    #[inline(always)]
    pub fn of(&self, rank: usize) -> Buffer {
        match self {
            Blocks::Even { whole, each } => whole.slice(rank * each, *each),
            Blocks::Spaced { whole, each, stride } => whole.slice(rank * stride, *each),
            Blocks::Listed(blocks) => blocks[rank].clone(),
        }
    }

    #[inline]
    pub fn len_of(&self, rank: usize) -> usize {
        match self {
            Blocks::Even { each, .. } | Blocks::Spaced { each, .. } => *each,
            Blocks::Listed(blocks) => blocks[rank].len(),
        }
    }

    #[inline]
    pub fn each(&self) -> Option<usize> {
        match self {
            Blocks::Even { each, .. } | Blocks::Spaced { each, .. } => Some(*each),
            Blocks::Listed(_) => None,
        }
    }

    #[inline(always)]
    pub(super) fn shape(&self, operation: Operation) -> Shape {
        let average = |blocks: &[Buffer]| blocks.iter().map(Buffer::len).sum::<usize>() / blocks.len().max(1);
        let listed = if let Blocks::Listed(blocks) = self { Some(average(blocks)) } else { None };
        Shape { listed, ..Shape::even(operation, self.longest()) }
    }

    #[inline(always)]
    pub(super) fn longest(&self) -> usize {
        match self {
            Blocks::Even { each, .. } | Blocks::Spaced { each, .. } => *each,
            Blocks::Listed(blocks) => blocks.iter().map(Buffer::len).max().unwrap_or(0),
        }
    }
}

/// A division of one buffer into consecutive shares, one for each rank.
#[derive(Clone)]
pub enum Shares {
    /// Shares of `each` bytes, until `total` runs out.
    Even { each: usize, total: usize },
    /// Where each share ends.
    Listed(Vec<usize>),
}

impl Shares {
    /// Divides `total` bytes among `count` ranks as evenly as cuts at multiples of `unit` allow.
    pub(super) fn split(total: usize, count: usize, unit: usize) -> Shares {
        Shares::Even { each: total.div_ceil(unit).div_ceil(count) * unit, total }
    }

    /// The lengths must have a sum that does not overflow.
    pub fn from_lengths(lengths: impl Iterator<Item = usize>) -> Shares {
        let ends = lengths.scan(0, |end, len| {
            *end += len;
            Some(*end)
        });
        Shares::Listed(ends.collect())
    }

    /// The shares of consecutive `ranks`, taken together.
    pub(super) fn span(&self, ranks: Range<usize>) -> Range<usize> {
        let start = |rank: usize| match self {
            Shares::Even { each, total } => (rank * each).min(*total),
            Shares::Listed(ends) => rank.checked_sub(1).map_or(0, |before| ends[before]),
        };
        start(ranks.start)..start(ranks.end)
    }

    pub fn of(&self, rank: usize) -> Range<usize> {
        self.span(rank..rank + 1)
    }

    /// The first rank whose share ends after `offset`.
    pub(super) fn rank_at(&self, offset: usize) -> usize {
        match self {
            Shares::Even { each, .. } => offset / each.max(&1),
            Shares::Listed(ends) => ends.partition_point(|&end| end <= offset),
        }
    }

    #[inline]
    pub(super) fn longest(&self) -> usize {
        match self {
            Shares::Even { each, .. } => *each,
            Shares::Listed(ends) => (0..ends.len()).map(|rank| self.of(rank).len()).max().unwrap_or(0),
        }
    }
}

#[inline(always)]
pub(super) fn part(buffer: &Buffer, range: Range<usize>) -> Buffer {
    buffer.slice(range.start, range.len())
}

/// Up to `len` bytes from `offset` on: fewer, or none, near the end of the buffer.
#[inline(always)]
pub(super) fn piece(buffer: &Buffer, offset: usize, len: usize) -> Buffer {
    part(buffer, offset.min(buffer.len())..(offset + len).min(buffer.len()))
}

/// The offsets of the pieces of `len` bytes that cover `total`. Even nothing has one piece.
#[inline(always)]
pub(super) fn pieces(total: usize, len: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(0), move |offset| Some(offset + len).filter(|&next| next < total))
}

/// Copies as much as the shorter of two buffers holds. They may be the same memory.
#[inline(always)]
pub(super) fn copy(to: &Buffer, from: &Buffer) {
    match to.span().zip(from.span()) {
        _ if to.contiguous().is_some() && to.contiguous() == from.contiguous() => {}
        Some((to, from)) => to.copy_all_from(from),
        None => to.copy_from(from),
    }
}
