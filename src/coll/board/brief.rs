//! The express path for a blocking barrier, or a broadcast or reduction of a few plain bytes.
//!
//! It takes the same step as the general algorithm, which other ranks may be running, but inlines into its entry point
//! and builds no future unless the wait is long.

use std::ops::Range;

use super::memory::INLINE;
use super::{Board, Pen, Step};
use crate::call;
use crate::coll::tree::{Evaluation, Tree};
use crate::datatype::Span;
use crate::error::Result;
use crate::op::{Builtin, Kernel};
use crate::worker::block_on;

/// A collective whose data fits in a line.
#[derive(Clone, Copy)]
pub enum Brief {
    Barrier,
    Bcast {
        data: Span,
        root: usize,
    },
    /// No `root` means that every rank gets the result. At a rank that gets none, `receive` is not used.
    Reduce {
        send: Span,
        receive: Span,
        op: Builtin,
        kernel: Kernel,
        root: Option<usize>,
    },
}

impl Brief {
    #[inline(always)]
    pub fn size(self) -> usize {
        match self {
            Brief::Barrier => 0,
            Brief::Bcast { data, .. } | Brief::Reduce { send: data, .. } => data.size(),
        }
    }
}

impl Board {
    /// Whether the general algorithm too would take one step, with the data in the lines.
    #[inline(always)]
    pub fn takes_at_once(&self, brief: Brief) -> bool {
        brief.size() <= INLINE && (!matches!(brief, Brief::Reduce { .. }) || self.reads_all(brief.size(), false))
    }
}

impl Pen<'_> {
    /// Runs a collective that the board [takes at once](Board::takes_at_once). `subject` is the communicator's handle.
    #[inline(always)]
    pub fn perform_brief(self, brief: Brief, subject: isize) -> Result<()> {
        let Board { rank: me, size, ref memory, .. } = *self.board;
        let step = match self.try_open(brief.size()) {
            Ok(step) => step,
            Err(_) => self.open_slowly(brief.size(), subject)?,
        };
        let (number, len) = (step.number, brief.size());
        match brief {
            Brief::Bcast { data, root } if root == me => memory.inline(me, number, len).copy_from(data),
            Brief::Reduce { send, .. } => memory.inline(me, number, len).copy_from(send),
            _ => {}
        }
        self.post(step);
        let mut awaited = match brief {
            Brief::Bcast { root, .. } if root == me => return Ok(()),
            Brief::Bcast { root, .. } => root..root + 1,
            Brief::Reduce { root: Some(root), .. } if root != me => return Ok(()),
            _ => 0..size,
        };
        if !self.skip_posted(step.number, step.stamp, &mut awaited, &mut { self.spins }) {
            Pen { spins: 0, ..self }.wait_slowly(step, awaited, subject)?;
        }
        match brief {
            Brief::Bcast { data, root } => {
                data.copy_from(memory.inline(root, number, len));
                return Ok(());
            }
            // Our own line may have gone to the core that read it.
            Brief::Reduce { send, receive, kernel, .. } if size == 2 => {
                let theirs = memory.inline(1 - me, number, len);
                if me == 0 { kernel.combine(send, theirs, receive) } else { kernel.combine(theirs, send, receive) }
            }
            Brief::Reduce { receive, kernel, .. } => self.board.reduce_lines(step.number, kernel, receive),
            Brief::Barrier => {}
        }
        self.heard_all(step);
        Ok(())
    }

    #[inline(never)]
    fn open_slowly(self, len: usize, subject: isize) -> Result<Step> {
        self.slowly(subject, self.open(len))
    }

    #[inline(never)]
    fn wait_slowly(self, step: Step, ranks: Range<usize>, subject: isize) -> Result<()> {
        self.slowly(subject, self.wait(step, ranks))
    }

    /// Waits as the program's call, which the express path has not recorded.
    fn slowly<T>(self, subject: isize, future: impl Future<Output = T>) -> T {
        match self.signature.function() {
            Some(name) => call::on(name, subject, || block_on(future)),
            None => block_on(future),
        }
    }
}

impl Board {
    #[inline(never)]
    fn reduce_lines(&self, step: u64, kernel: Kernel, result: Span) {
        let (len, tree) = (result.size(), Tree::new(self.size));
        let evaluation = Evaluation {
            middle: |ranks: &Range<usize>| tree.middle(ranks),
            operand: |rank| self.memory.inline(rank, step, len),
            temporary: |index| self.scratch.part(index * INLINE, len),
            combine: |a: &Span, b: &Span, out: &Span| {
                kernel.combine(*a, *b, *out);
                Ok(())
            },
        };
        let _a_kernel_cannot_fail = evaluation.join(0..self.size, &result, 0);
    }
}
