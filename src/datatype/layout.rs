//! The copy plan: where a datatype's bytes lie, in the order in which they are packed.
//!
//! A plan is a graph of shared nodes whose size follows the description that it was built from. Every node has at least
//! two children and none is empty, so walking costs no more than the bytes visited. Sizes and spans fit an `isize`:
//! constructors answer `None` otherwise.

use std::ops::Range;
use std::sync::Arc;

/// Nodes of at most this many children are dissolved into their parents, where that makes copying simpler.
const FEW: usize = 8;

/// `size()` bytes, spread around some origin.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// Of the lowest byte.
    pub(super) offset: isize,
    pub(super) size: usize,
    /// None for a single run.
    pub(super) node: Option<Arc<Node>>,
}

/// Offsets within a node count from its lowest byte.
#[derive(Debug)]
pub(super) struct Node {
    /// From the lowest byte to just past the highest.
    pub reach: usize,
    pub shape: Shape,
    pub course: Course,
    /// The offset of the last run.
    pub last: isize,
}

#[derive(Debug)]
pub(super) enum Shape {
    /// Copies of `first`, `stride` bytes apart.
    Strided { first: Layout, count: usize, stride: isize },
    /// Runs of `block` bytes each.
    Scattered { block: usize, offsets: Vec<isize> },
    /// Anything else. `starts[i]` bytes are packed before part `i`. `flat` if every part is a run.
    List { parts: Vec<Layout>, starts: Vec<usize>, flat: bool },
}

/// How the runs of a layout follow each other, from the strictest way to the loosest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Course {
    /// Each starts at or after the end of the one before.
    Forwards,
    /// Each starts at or after the start of the one before.
    Overlapping,
    Unordered,
}

impl Layout {
    /// `size` adjacent bytes at the origin. `size` fits an `isize`.
    pub const fn run(size: usize) -> Self {
        Layout { offset: 0, size, node: None }
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    #[inline]
    pub fn is_run(&self) -> bool {
        self.node.is_none()
    }

    /// From the lowest byte to just past the highest.
    pub fn span(&self) -> Range<isize> {
        self.offset..self.offset + self.reach() as isize
    }

    fn reach(&self) -> usize {
        self.node.as_ref().map_or(self.size, |node| node.reach)
    }

    pub(super) fn shape(&self) -> Option<&Shape> {
        self.node.as_ref().map(|node| &node.shape)
    }

    /// The same bytes, `by` bytes further on.
    pub fn shift(mut self, by: isize) -> Option<Self> {
        if self.size > 0 {
            self.offset = self.offset.checked_add(by)?;
            self.offset.checked_add_unsigned(self.reach())?;
        }
        Some(self)
    }

    /// `count` copies, `stride` bytes apart.
    pub fn repeat(&self, count: usize, stride: isize) -> Option<Self> {
        let size = isize::try_from(self.size.checked_mul(count)?).ok()? as usize;
        if size == 0 {
            return Some(Layout::default());
        }
        if count == 1 || self.is_run() && stride == self.size as isize {
            return Layout { offset: 0, size, node: self.node.clone() }.shift(self.offset);
        }
        let mut item = self.clone();
        if let Some(Shape::Strided { first, count: inner, stride: step }) = self.shape() {
            if step.checked_mul(*inner as isize) == Some(stride) {
                return first.clone().shift(self.offset)?.repeat(count * inner, *step);
            }
            if first.is_run() && *inner <= FEW {
                // Copying records field by field beats starting a short loop for each.
                item = Layout::list((0..*inner).map(|index| self.child(index)).collect())?;
            }
        }
        let last = stride.checked_mul(count as isize - 1)?;
        let reach = last.checked_abs()?.checked_add_unsigned(item.reach())? as usize;
        let lowest = item.offset.checked_add(last.min(0))?;
        let shape = Shape::Strided { first: Layout { offset: -last.min(0), ..item }, count, stride };
        Layout::of(size, reach, shape).shift(lowest)
    }

    /// One after another.
    pub fn concatenate(layouts: impl IntoIterator<Item = Layout>) -> Option<Self> {
        let mut parts: Vec<Layout> = Vec::new();
        let mut append = |part: Layout| match parts.last_mut() {
            Some(last) if last.is_run() && part.is_run() && last.span().end == part.offset => {
                last.size = (last.size as isize).checked_add_unsigned(part.size)? as usize;
                Some(())
            }
            _ => {
                parts.push(part);
                Some(())
            }
        };
        for layout in layouts.into_iter().filter(|layout| layout.size > 0) {
            match layout.shape() {
                Some(Shape::List { parts, .. }) if parts.len() <= FEW => {
                    (0..parts.len()).try_for_each(|index| append(layout.child(index)))?
                }
                _ => append(layout)?,
            }
        }
        match parts.as_slice() {
            [] | [_] => Some(parts.pop().unwrap_or_default()),
            [first, ..] => match common_stride(&parts) {
                Some(stride) => first.repeat(parts.len(), stride),
                None => Layout::list(parts),
            },
        }
    }

    /// A child of its node, placed relative to its own origin. A run is its own child.
    pub(super) fn child(&self, index: usize) -> Layout {
        let (offset, size, node) = self.shape().map_or((0, self.size, None), |shape| shape.child(index));
        Layout { offset: self.offset + offset, size, node: node.cloned() }
    }

    /// A node of two or more parts, none of them empty.
    fn list(mut parts: Vec<Layout>) -> Option<Self> {
        let lowest = parts.iter().map(|part| part.offset).min()?;
        let reach = parts.iter().map(|part| part.span().end).max()?.checked_sub(lowest)? as usize;
        let mut size: isize = 0;
        let mut starts = Vec::with_capacity(parts.len());
        for part in &mut parts {
            part.offset -= lowest;
            starts.push(size as usize);
            size = size.checked_add_unsigned(part.size)?;
        }
        let (flat, block) = (parts.iter().all(Layout::is_run), parts[0].size);
        let shape = if flat && parts.len() > FEW && parts.iter().all(|part| part.size == block) {
            Shape::Scattered { block, offsets: parts.iter().map(|part| part.offset).collect() }
        } else {
            Shape::List { parts, starts, flat }
        };
        Layout::of(size as usize, reach, shape).shift(lowest)
    }

    fn of(size: usize, reach: usize, shape: Shape) -> Self {
        let (course, last) = shape.course();
        Layout { offset: 0, size, node: Some(Arc::new(Node { reach, shape, course, last })) }
    }
}

/// The distance between two or more parts, if they are copies of one layout at even distances.
fn common_stride(parts: &[Layout]) -> Option<isize> {
    let stride = parts[1].offset.checked_sub(parts[0].offset)?;
    let identity = |part: &Layout| (part.size, part.node.as_ref().map(Arc::as_ptr));
    let follows = |pair: &[Layout]| {
        identity(&pair[0]) == identity(&pair[1]) && pair[1].offset.checked_sub(pair[0].offset) == Some(stride)
    };
    parts.windows(2).all(follows).then_some(stride)
}

impl Shape {
    /// The course of its runs and, unless they are unordered, the offset of the last.
    fn course(&self) -> (Course, isize) {
        let child = |index| {
            let (offset, size, node) = self.child(index);
            let (reach, course, last) =
                node.map_or((size, Course::Forwards, 0), |node| (node.reach, node.course, node.last));
            (offset, offset + reach as isize, course, offset + last)
        };
        let step = |index| match (child(index - 1), child(index)) {
            ((_, end, before, _), (start, _, after, _)) if start >= end => before.max(after),
            ((_, _, before, last), (start, _, after, _)) if start >= last => before.max(after).max(Course::Overlapping),
            _ => Course::Unordered,
        };
        let steps = if matches!(self, Shape::Strided { .. }) { 1..2 } else { 1..self.len() };
        (steps.map(step).fold(Course::Forwards, Course::max), child(self.len() - 1).3)
    }

    /// The number of children.
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Shape::Strided { count, .. } => *count,
            Shape::Scattered { offsets, .. } => offsets.len(),
            Shape::List { parts, .. } => parts.len(),
        }
    }

    /// A child's offset, size and node.
    #[inline]
    pub fn child(&self, index: usize) -> (isize, usize, Option<&Arc<Node>>) {
        match self {
            Shape::Strided { first, stride, .. } => {
                (first.offset + index as isize * stride, first.size, first.node.as_ref())
            }
            Shape::Scattered { block, offsets } => (offsets[index], *block, None),
            Shape::List { parts, .. } => (parts[index].offset, parts[index].size, parts[index].node.as_ref()),
        }
    }

    /// The child that holds packed byte `position`, and the position within that child.
    #[inline]
    pub fn locate(&self, position: usize) -> (usize, usize) {
        match self {
            _ if position == 0 => (0, 0),
            Shape::Strided { first: Layout { size, .. }, .. } | Shape::Scattered { block: size, .. } => {
                (position / size, position % size)
            }
            Shape::List { starts, .. } => {
                let index = starts.partition_point(|&start| start <= position) - 1;
                (index, position - starts[index])
            }
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        super::dismantle(self, |node, orphans| match &mut node.shape {
            Shape::Strided { first, .. } => orphans.extend(first.node.take()),
            Shape::Scattered { .. } => {}
            Shape::List { parts, .. } => orphans.extend(parts.iter_mut().filter_map(|part| part.node.take())),
        });
    }
}
