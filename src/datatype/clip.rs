//! What files need of a layout: whether it runs forwards, and parts of it by packed position or by offset.

use std::ops::Range;

use super::layout::{Course, Layout, Shape};

impl Layout {
    pub fn course(&self) -> Course {
        self.node.as_ref().map_or(Course::Forwards, |node| node.course)
    }

    /// How many packed bytes lie below `offset`, in a layout that runs forwards.
    pub fn position_of(&self, offset: isize) -> usize {
        let span = self.span();
        if self.is_run() || offset <= span.start || offset >= span.end {
            return (offset.clamp(span.start, span.end).abs_diff(span.start)).min(self.size);
        }
        let mut unknown = 0..self.size;
        while !unknown.is_empty() {
            let middle = unknown.start + unknown.len() / 2;
            if self.offset_of(middle) < offset { unknown.start = middle + 1 } else { unknown.end = middle }
        }
        unknown.start
    }

    /// The offset of a packed byte.
    pub fn offset_of(&self, position: usize) -> isize {
        self.runs(position..position + 1).next().map_or(self.offset, |run| run.0)
    }

    /// The layout of the packed bytes in `range`. It shares all that lies wholly within the range.
    pub fn clip(&self, range: Range<usize>) -> Layout {
        assert!(range.end <= self.size, "a range of packed bytes lies within its layout");
        self.try_clip(range).expect("a part of a layout overflows no more than the whole")
    }

    fn try_clip(&self, range: Range<usize>) -> Option<Layout> {
        let (mut parts, mut pending) = (Vec::new(), vec![(self.clone(), range)]);
        while let Some((layout, range)) = pending.pop() {
            match layout.shape() {
                _ if range.is_empty() => {}
                _ if range.len() == layout.size => parts.push(layout),
                None => parts.push(Layout::run(range.len()).shift(layout.offset + range.start as isize)?),
                Some(shape) => {
                    let ((first, from), (last, to)) = (shape.locate(range.start), shape.locate(range.end - 1));
                    let head = layout.child(first);
                    if first == last {
                        pending.push((head, from..to + 1));
                        continue;
                    }
                    let tail = layout.child(last);
                    let (head_end, tail_end) = (if from == 0 { 0 } else { head.size }, (to + 1) % tail.size);
                    let whole = first + usize::from(head_end > 0)..last + usize::from(tail_end == 0);
                    let middle = match *shape {
                        Shape::Strided { stride, .. } => layout.child(whole.start).repeat(whole.len(), stride)?,
                        _ => Layout::concatenate(whole.map(|index| layout.child(index)))?,
                    };
                    let all = 0..middle.size;
                    pending.extend([(tail, 0..tail_end), (middle, all), (head, from..head_end)]);
                }
            }
        }
        Layout::concatenate(parts)
    }
}
