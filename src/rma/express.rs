//! The accesses that have to be fastest: plain bytes on this node, in an open epoch.
//!
//! Their budget is a bounds check and one copy, one atomic or one cache line: no allocation and no system call. For any other
//! case, right or wrong, they give `None` and have changed nothing.

use super::atomic::{self, Update};
use super::frames::{Action, Frame, Space};
use super::memory::{load, store};
use super::remote::with_service;
use super::window::{Flavor, Window};
use crate::datatype::{Buffer, Predefined, Span};
use crate::op::Builtin;

const WORD: usize = size_of::<u64>();

/// A target rank, as the program gave it, and a displacement.
pub type Spot = (i32, isize);

impl Window {
    /// Whether the express paths reach the memory of `rank` itself.
    #[inline(always)]
    pub fn addresses(&self, rank: i32) -> bool {
        self.neighbour_in_line(rank as usize).is_some_and(|(_, neighbour)| neighbour.memory.is_some())
    }

    /// The `len` bytes at a spot, and their owner's seat.
    #[inline(always)]
    fn at_hand(&self, (rank, displacement): Spot, len: usize) -> Option<(Span, usize)> {
        let (place, neighbour) = self.neighbour_in_line(rank as usize)?;
        let offset = (displacement as usize).checked_mul(neighbour.unit)?;
        let bytes = neighbour.memory.as_ref()?.span()?.within(offset, len)?;
        if self.epochs.is_open(rank as usize) { Some((bytes, place)) } else { None }
    }

    #[inline(always)]
    pub fn put_express(&self, origin: Span, spot: Spot) -> Option<()> {
        let (bytes, _) = self.at_hand(spot, origin.size())?;
        self.note_stores();
        copy(bytes, origin);
        Some(())
    }

    #[inline(always)]
    pub fn get_express(&self, origin: Span, spot: Spot) -> Option<()> {
        copy(origin, self.at_hand(spot, origin.size())?.0);
        Some(())
    }

    /// For one element, whose value from before goes to `result` if there is one.
    #[inline(always)]
    pub fn accumulate_express(
        &self,
        (origin, result): (Span, Option<Span>),
        spot: Spot,
        op: Builtin,
        element: Predefined,
    ) -> Option<()> {
        let (update, (bytes, place)) = (Update::simple(op, element)?, self.at_hand(spot, origin.size())?);
        let (entrance, result) = (self.site.commons.entrance(place), result.map(Buffer::from));
        update.apply_to_word(&entrance, &bytes.into(), &origin.into(), result.as_ref())
    }

    /// Sends a neighbour an access of a few bytes that only it can address. The action ignores the span that it has no
    /// use for, and both are equally long.
    #[inline(always)]
    pub fn send_express(&self, action: Action, operand: Span, result: Span, (rank, displacement): Spot) -> Option<()> {
        let (rank, len) = (rank as usize, operand.size());
        let (_, neighbour) = self.neighbour_in_line(rank)?;
        let offset = (displacement as usize).checked_mul(neighbour.unit)?;
        let is_served = neighbour.memory.is_none() && self.flavor != Flavor::Dynamic && self.epochs.is_open(rank);
        if !is_served || len == 0 || len > self.shape(rank).size.checked_sub(offset)? {
            return None;
        }
        let frame = Frame::Access { action, space: Space::Window(self.site.id), offset: offset as isize, len };
        let (to, operand) = (self.remote(rank).peer, if action.has_operand() { operand } else { Span::EMPTY });
        let result = action.is_answered().then_some(result);
        with_service(
            #[inline(always)]
            |service, router| service.origin.send_express(router, to, frame, operand, result),
        )
    }

    /// For one integer.
    #[inline(always)]
    pub fn compare_and_swap_express(&self, [new, expected, result]: [Span; 3], spot: Spot) -> Option<()> {
        let (bytes, place) = self.at_hand(spot, result.size())?;
        atomic::swap_word(
            &self.site.commons.entrance(place),
            &bytes.into(),
            [&new.into(), &expected.into()],
            &result.into(),
        )
    }
}

/// Copies one word without a call.
#[inline(always)]
fn copy(to: Span, from: Span) {
    #[inline(never)]
    fn copy_any(to: Span, from: Span) {
        Buffer::from(to).copy_from(&from.into());
    }
    if from.size() == WORD { store::<WORD>(&to.into(), 0, load(&from.into(), 0)) } else { copy_any(to, from) }
}
