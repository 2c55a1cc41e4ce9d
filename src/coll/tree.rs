//! The binary tree over a group's ranks that fixes the order of every reduction, and that rooted messages follow.
//!
//! Its leaves are the ranks in order, so operators need not commute. The first ranks form pairs, until a power of two
//! of *virtual ranks* remains, each a pair or a single rank; above those the tree is perfect. That is the one shape
//! that recursive doubling, recursive halving and a reduction to any root can all follow.

use std::ops::Range;

use smallvec::SmallVec;

use super::collective::copy;
use super::plan::SCANNED_IN_ORDER;
use crate::base::error::Result;
use crate::datatype::Buffer;
use crate::op::Reduction;

#[derive(Clone, Copy)]
pub struct Tree {
    size: usize,
    pairs: usize,
}

/// One rank's edges when the tree hangs from some root. Each subtree is held by the root if it has it, or else by its
/// first rank.
pub struct Edges {
    pub parent: Option<usize>,
    /// The ranks whose data passes through this one.
    pub subtree: Range<usize>,
    /// Each child with its subtree, the largest first.
    pub children: SmallVec<[(usize, Range<usize>); 4]>,
}

impl Tree {
    #[inline]
    pub fn new(size: usize) -> Tree {
        Tree { size, pairs: size - (1 << size.ilog2()) }
    }

    pub fn virtual_ranks(self) -> usize {
        self.size - self.pairs
    }

    pub fn virtual_rank_of(self, rank: usize) -> usize {
        rank - self.pairs.min(rank.div_ceil(2))
    }

    pub fn ranks_of(self, virtual_rank: usize) -> Range<usize> {
        virtual_rank + virtual_rank.min(self.pairs)..virtual_rank + 1 + (virtual_rank + 1).min(self.pairs)
    }

    /// Where the subtree over `ranks`, two or more, divides.
    pub fn middle(self, ranks: &Range<usize>) -> usize {
        match ranks.len() {
            2 => ranks.start + 1,
            _ => self.ranks_of((self.virtual_rank_of(ranks.start) + self.virtual_rank_of(ranks.end)) / 2).start,
        }
    }

    pub fn edges(self, rank: usize, root: usize) -> Edges {
        let mut edges = Edges { parent: None, subtree: 0..self.size, children: SmallVec::new() };
        let mut ranks = 0..self.size;
        while ranks.len() > 1 {
            let middle = self.middle(&ranks);
            let (low, high) = (ranks.start..middle, middle..ranks.end);
            let (mine, other) = if rank < middle { (low, high) } else { (high, low) };
            if holder(&ranks, Some(root)) == rank {
                edges.children.push((holder(&other, Some(root)), other));
            } else if holder(&mine, Some(root)) == rank {
                edges.parent = Some(holder(&ranks, Some(root)));
                edges.subtree = mine.clone();
            }
            ranks = mine;
        }
        edges
    }
}

/// 1, 2, 4 and so on, below `size`.
pub fn doublings(size: usize) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator {
    (0..size.next_power_of_two().ilog2()).map(|round| 1 << round)
}

/// The rank that acts for `ranks`.
pub fn holder(ranks: &Range<usize>, root: Option<usize>) -> usize {
    root.filter(|root| ranks.contains(root)).unwrap_or(ranks.start)
}

/// The order in which operands are combined.
#[derive(Clone, Copy)]
pub enum Order {
    /// Along the [`Tree`] of so many ranks.
    Reduction { size: usize },
    /// As in a scan over so many ranks: from left to right, or in rounds that double the part that ends at each rank.
    Scan { size: usize },
}

impl Order {
    /// Where two `ranks` or more divide.
    pub fn middle(self, ranks: &Range<usize>) -> usize {
        match self {
            Order::Reduction { size } => Tree::new(size).middle(ranks),
            Order::Scan { size: ..=SCANNED_IN_ORDER } => ranks.end - 1,
            Order::Scan { .. } => ranks.end - ranks.len().next_power_of_two() / 2,
        }
    }
}

/// How many intermediate results an evaluation over `size` ranks may hold at once.
pub fn temporaries(size: usize) -> usize {
    size.next_power_of_two().ilog2() as usize
}

/// The evaluation of a whole tree by one rank that can read every operand.
pub struct Evaluation<Middle, Operand, Temporary, Combine> {
    pub middle: Middle,
    pub operand: Operand,
    /// Room for one of the [`temporaries`].
    pub temporary: Temporary,
    pub combine: Combine,
}

impl<Value, Middle, Operand, Temporary, Combine> Evaluation<Middle, Operand, Temporary, Combine>
where
    Middle: Fn(&Range<usize>) -> usize,
    Operand: Fn(usize) -> Value,
    Temporary: Fn(usize) -> Value,
    Combine: Fn(&Value, &Value, &Value) -> Result<()>,
{
    /// Reduces two `ranks` or more. The temporaries from `free` on are unused. Only the last step writes `result`,
    /// which may therefore be one of the operands.
    pub fn join(&self, ranks: Range<usize>, result: &Value, free: usize) -> Result<()> {
        let middle = (self.middle)(&ranks);
        let left = self.value(ranks.start..middle, free)?;
        (self.combine)(&left, &self.value(middle..ranks.end, free + 1)?, result)
    }

    #[inline(always)]
    fn value(&self, ranks: Range<usize>, free: usize) -> Result<Value> {
        if ranks.len() == 1 {
            return Ok((self.operand)(ranks.start));
        }
        let temporary = (self.temporary)(free);
        self.join(ranks, &temporary, free).map(|()| temporary)
    }
}

/// Reduces the buffers of `count` ranks along their tree. `scratch` has room for [`temporaries`] results.
#[inline]
pub fn evaluate(
    reducer: &Reduction,
    count: usize,
    operand: impl Fn(usize) -> Buffer,
    scratch: &Buffer,
    result: &Buffer,
) -> Result<()> {
    if count == 1 {
        copy(result, &operand(0));
        return Ok(());
    }
    let middle = |ranks: &Range<usize>| Tree::new(count).middle(ranks);
    let temporary = |index: usize| scratch.slice(index * result.len(), result.len());
    let combine = |a: &Buffer, b: &Buffer, out: &Buffer| reducer.combine(a, b, out);
    Evaluation { middle, operand, temporary, combine }.join(0..count, result, 0)
}
