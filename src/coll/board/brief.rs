//! The express path for a blocking barrier, or a broadcast or reduction of plain bytes in one step.
//!
//! It takes the same step as the general algorithm, which other ranks may be running, but inlines into its entry point
//! and builds no future unless the wait is long.

use std::ops::Range;

use super::algorithms::STEP_COST;
use super::memory::INLINE;
use super::{Board, Pen, Step};
use crate::base::call;
use crate::base::error::Result;
use crate::base::leniency::{self, Bending};
use crate::coll::tree::{Evaluation, Tree};
use crate::datatype::{Buffer, Span};
use crate::op::{Builtin, Kernel};
use crate::worker::block_on;

/// A collective on plain bytes.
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
    /// Whether the general algorithm too would take one step.
    #[inline(always)]
    pub fn takes_at_once(&self, brief: Brief) -> bool {
        let reads_all = !matches!(brief, Brief::Reduce { .. }) || self.reads_all(brief.size(), false);
        brief.size() < STEP_COST && reads_all
    }
}

#[inline(always)]
fn fill(area: Span, data: Span) {
    if data.size() > INLINE {
        area.prepare_to_write();
    }
    area.copy_from(data);
}

impl Pen<'_> {
    /// Runs a collective that the board [takes at once](Board::takes_at_once). `subject` is the communicator's handle.
    #[inline(always)]
    pub fn perform_brief(self, brief: Brief, subject: isize) -> Result<()> {
        let Board { rank: me, size, .. } = *self.board;
        let (pen, len) = match brief {
            Brief::Bcast { data, root } if root == me => (self.sending(data.size()), data.size()),
            Brief::Bcast { .. } => (self, 0),
            _ => (self, brief.size()),
        };
        let step = match self.try_open(len) {
            Ok(step) => step,
            Err(_) => self.open_slowly(len, subject)?,
        };
        match brief {
            Brief::Bcast { data, root } if root == me => fill(self.area(step, me), data),
            Brief::Reduce { send, .. } => fill(self.notice(step, me), send),
            _ => {}
        }
        pen.post(step);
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
            Brief::Bcast { data, root } if self.sent_by(root, step) != data.size() => {
                return self.receive_other_length(step, data.into(), root, subject);
            }
            Brief::Bcast { data, root } => {
                data.copy_from(self.area(self.widen(step, data.size()), root));
                return Ok(());
            }
            // Our own line may have gone to the core that read it.
            Brief::Reduce { send, receive, kernel, .. } if size == 2 => {
                let theirs = self.notice(step, 1 - me);
                if me == 0 { kernel.combine(send, theirs, receive) } else { kernel.combine(theirs, send, receive) }
            }
            Brief::Reduce { receive, kernel, .. } => self.board.reduce_areas(step, kernel, receive),
            Brief::Barrier => {}
        }
        self.heard_all(step);
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn receive_other_length(self, step: Step, room: Buffer, root: usize, subject: isize) -> Result<()> {
        let len = self.slowly(subject, self.receive_bcast(step, &room, root))?;
        self.unfilled(root, len, room.len()).map(|_| leniency::accept(Bending::RoomyCount))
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
    fn reduce_areas(&self, step: Step, kernel: Kernel, result: Span) {
        let (len, tree) = (result.size(), Tree::new(self.size));
        let evaluation = Evaluation {
            middle: |ranks: &Range<usize>| tree.middle(ranks),
            operand: |rank| self.memory.data(rank, step.number, step.chunk, len),
            temporary: |index| self.scratch.part(index * len, len),
            combine: |a: &Span, b: &Span, out: &Span| {
                kernel.combine(*a, *b, *out);
                Ok(())
            },
        };
        let _a_kernel_cannot_fail = evaluation.join(0..self.size, &result, 0);
    }
}
