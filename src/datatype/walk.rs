//! Walks any range of a layout's packed bytes, in pieces that one tight loop can copy, or run by run.
//!
//! Finding the start takes a division or a binary search for each level. The stack is explicit, so depth is harmless.

use std::ops::Range;

use smallvec::SmallVec;

use super::layout::{Layout, Node, Shape};

/// Some runs that follow each other when packed. `offset` counts from the layout's origin.
#[derive(Clone, Copy)]
pub(super) enum Piece<'a> {
    /// `rows` rows, `pitch` bytes apart, of `count` blocks each.
    Strided { offset: isize, block: usize, count: usize, stride: isize, rows: usize, pitch: isize },
    /// Blocks at their own offsets.
    Scattered { offset: isize, block: usize, offsets: &'a [isize] },
    /// `count` records of `size` packed bytes, whose fields are runs.
    Records { offset: isize, fields: &'a [Layout], size: usize, count: usize, stride: isize },
}

impl Piece<'_> {
    const fn single(offset: isize, block: usize) -> Self {
        Piece::Strided { offset, block, count: 1, stride: 0, rows: 1, pitch: 0 }
    }

    #[inline]
    pub fn size(&self) -> usize {
        match *self {
            Piece::Strided { block, count, rows, .. } => block * count * rows,
            Piece::Records { size, count, .. } => size * count,
            Piece::Scattered { block, offsets, .. } => block * offsets.len(),
        }
    }

    #[inline]
    fn run(&self, row: usize, index: usize) -> Option<(isize, usize)> {
        match *self {
            Piece::Strided { offset, block, count, stride, rows, pitch } => {
                (row < rows && index < count).then(|| (offset + row as isize * pitch + index as isize * stride, block))
            }
            Piece::Scattered { offset, block, offsets } => {
                offsets.get(index).filter(|_| row == 0).map(|at| (offset + at, block))
            }
            Piece::Records { offset, fields, count, stride, .. } => {
                let field = fields.get(index).filter(|_| row < count)?;
                Some((offset + row as isize * stride + field.offset, field.size))
            }
        }
    }
}

struct Level<'a> {
    shape: &'a Shape,
    offset: isize,
    next: usize,
}

pub(super) struct Pieces<'a> {
    /// The whole range, where the layout is one run.
    single: Option<Piece<'a>>,
    levels: SmallVec<[Level<'a>; 6]>,
    /// Bytes to pass over in the next child.
    skip: usize,
    left: usize,
}

impl Layout {
    #[inline]
    pub(super) fn pieces(&self, range: Range<usize>) -> Pieces<'_> {
        assert!(range.end <= self.size, "a range of packed bytes lies within its layout");
        let mut pieces = Pieces { single: None, levels: SmallVec::new(), skip: range.start, left: range.len() };
        if !range.is_empty() {
            pieces.single = pieces.enter(self.offset, self.size, self.node.as_deref());
        }
        pieces
    }

    /// The offset and length of each run of the packed bytes in `range`, in packing order. Adjacent runs are merged.
    pub fn runs(&self, range: Range<usize>) -> Runs<'_> {
        Runs { pieces: self.pieces(range), piece: Piece::single(0, 0), row: 0, index: 0 }
    }
}

impl<'a> Pieces<'a> {
    /// Descends into a node, or gives what is wanted of a run.
    #[inline]
    fn enter(&mut self, offset: isize, size: usize, node: Option<&'a Node>) -> Option<Piece<'a>> {
        let skip = std::mem::take(&mut self.skip);
        let Some(Node { shape, .. }) = node else {
            return Some(Piece::single(offset + skip as isize, self.left.min(size - skip)));
        };
        let (next, within) = shape.locate(skip);
        self.skip = within;
        self.levels.push(Level { shape, offset, next });
        None
    }

    #[inline]
    fn advance(&mut self) -> Option<Piece<'a>> {
        loop {
            let level = self.levels.last_mut()?;
            if level.next == level.shape.len() {
                self.levels.pop();
                continue;
            }
            if self.skip == 0
                && let Some(piece) = level.whole_children(self.left)
            {
                return Some(piece);
            }
            let (offset, size, node) = level.shape.child(level.next);
            level.next += 1;
            let offset = level.offset + offset;
            if let Some(piece) = self.enter(offset, size, node.map(|node| &**node)) {
                return Some(piece);
            }
        }
    }
}

impl<'a> Level<'a> {
    /// Takes as many of the next children as fit in `left` bytes, if they make a piece.
    #[inline]
    fn whole_children(&mut self, left: usize) -> Option<Piece<'a>> {
        let (shape, next) = (self.shape, self.next);
        let rest = shape.len() - next;
        let fitting = |size: usize| if rest * size <= left { rest } else { left / size };
        let (count, piece) = match *shape {
            Shape::Strided { ref first, stride, .. } => {
                let (offset, size, count) = (self.offset + shape.child(next).0, first.size, fitting(first.size));
                match first.shape() {
                    None => (count, Piece::Strided { offset, block: size, count, stride, rows: 1, pitch: 0 }),
                    Some(&Shape::Strided { first: ref run, count: blocks, stride: step }) if run.is_run() => {
                        let (offset, block) = (offset + run.offset, run.size);
                        (
                            count,
                            Piece::Strided { offset, block, count: blocks, stride: step, rows: count, pitch: stride },
                        )
                    }
                    Some(Shape::List { parts, flat: true, .. }) => {
                        (count, Piece::Records { offset, fields: parts, size, count, stride })
                    }
                    Some(_) => return None,
                }
            }
            Shape::Scattered { block, ref offsets } => {
                let count = fitting(block);
                (count, Piece::Scattered { offset: self.offset, block, offsets: &offsets[next..next + count] })
            }
            Shape::List { ref parts, ref starts, flat: true } => {
                // Counts the parts that have a successor within reach, which leaves the last one to the caller.
                let count = starts[next + 1..].partition_point(|start| start - starts[next] <= left);
                let (fields, size) = (&parts[next..next + count], starts[next + count] - starts[next]);
                (count, Piece::Records { offset: self.offset, fields, size, count: 1, stride: 0 })
            }
            Shape::List { .. } => return None,
        };
        self.next += count;
        (count > 0).then_some(piece)
    }
}

impl<'a> Iterator for Pieces<'a> {
    type Item = Piece<'a>;

    #[inline]
    fn next(&mut self) -> Option<Piece<'a>> {
        if self.left == 0 {
            return None;
        }
        let piece = self.single.take().or_else(|| self.advance())?;
        self.left -= piece.size();
        Some(piece)
    }
}

/// See [`Layout::runs`].
pub struct Runs<'a> {
    pieces: Pieces<'a>,
    piece: Piece<'a>,
    row: usize,
    index: usize,
}

impl Iterator for Runs<'_> {
    type Item = (isize, usize);

    #[inline]
    fn next(&mut self) -> Option<(isize, usize)> {
        let (mut start, mut len) = (0, 0);
        loop {
            match self.piece.run(self.row, self.index) {
                Some(run) if len == 0 => (start, len) = run,
                Some((offset, more)) if offset == start + len as isize => len += more,
                Some(_) => break,
                None if self.index > 0 => {
                    (self.row, self.index) = (self.row + 1, 0);
                    continue;
                }
                None => {
                    let Some(piece) = self.pieces.next() else { break };
                    (self.piece, self.row) = (piece, 0);
                    continue;
                }
            }
            self.index += 1;
        }
        (len > 0).then_some((start, len))
    }
}
