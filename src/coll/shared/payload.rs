//! What a [relay](super::relay) carries for each collective: one run of bytes, where they come from, and who gets them.

use std::ops::Range;

use super::hierarchy::Hierarchy;
use super::memory::Area;
use crate::coll::collective::{Blocks, Operands, Shares, part};
use crate::datatype::Buffer;

pub const EVERYTHING: Range<usize> = 0..usize::MAX;

pub fn overlap(one: &Range<usize>, other: &Range<usize>) -> Range<usize> {
    let start = one.start.max(other.start);
    start..one.end.min(other.end).max(start)
}

/// `places` are those of a hierarchy's tree of the machine.
pub enum Payload<'a> {
    Nothing,
    /// The root's data.
    Bcast {
        data: &'a Buffer,
        root_place: usize,
        is_root: bool,
    },
    /// The ranks' blocks in the order of their places, so that each branch has one run.
    Allgather {
        send: &'a Buffer,
        receive: &'a Blocks,
        runs: Shares,
        order: &'a [u16],
        place: usize,
    },
    /// The result, of which this rank gets the bytes that are `kept`.
    Reduction {
        data: &'a Operands,
        kept: Range<usize>,
        root_place: Option<usize>,
    },
}

impl<'a> Payload<'a> {
    pub fn allgather(hierarchy: &'a Hierarchy, rank: usize, send: &'a Buffer, receive: &'a Blocks) -> Self {
        let order = &hierarchy.order;
        let runs = match receive.each() {
            Some(each) => Shares::Even { each, total: each * order.len() },
            None => Shares::from_lengths(order.iter().map(|&rank| receive.len_of(rank.into()))),
        };
        Payload::Allgather { send, receive, runs, order, place: hierarchy.places[rank].into() }
    }

    /// The length that the call's arguments give.
    pub fn expected_len(&self) -> usize {
        match self {
            Payload::Nothing | Payload::Bcast { .. } => 0,
            Payload::Allgather { runs, order, .. } => runs.span(0..order.len()).len(),
            Payload::Reduction { data, .. } => data.send.len(),
        }
    }

    /// The true length, if this rank has to tell the others. An allgather with a short block is given up, as empty.
    pub fn len_to_tell(&self) -> Option<usize> {
        match self {
            Payload::Bcast { data, is_root: true, .. } => Some(data.len()),
            Payload::Allgather { send, runs, place, .. } => (send.len() < runs.of(*place).len()).then_some(0),
            _ => None,
        }
    }

    /// The bytes that these ranks contribute to. `None` if they take no part on the way up.
    pub fn given_by(&self, places: &Range<usize>) -> Option<Range<usize>> {
        match self {
            Payload::Nothing | Payload::Reduction { .. } => Some(EVERYTHING),
            Payload::Bcast { root_place, .. } => places.contains(root_place).then_some(EVERYTHING),
            Payload::Allgather { runs, .. } => Some(runs.span(places.clone())),
        }
    }

    /// The two runs of bytes that these ranks lack. `None` if they take no part on the way down.
    pub fn lacked_by(&self, places: &Range<usize>) -> Option<[Range<usize>; 2]> {
        match self {
            Payload::Bcast { root_place, .. } if places.contains(root_place) => None,
            Payload::Reduction { root_place: Some(root), .. } if !places.contains(root) => None,
            Payload::Allgather { .. } => self.given_by(places).map(|own| [0..own.start, own.end..usize::MAX]),
            _ => Some([EVERYTHING, 0..0]),
        }
    }

    /// Whether no rank gets through a piece before all have begun it.
    pub fn synchronizes(&self) -> bool {
        !matches!(self, Payload::Bcast { .. } | Payload::Reduction { root_place: Some(_), .. })
    }

    /// This rank's contribution to `bytes`, which are among those that it gives.
    pub fn own(&self, bytes: Range<usize>) -> Buffer {
        match self {
            Payload::Nothing => Buffer::empty(),
            Payload::Bcast { data, .. } => part(data, bytes),
            Payload::Allgather { send, runs, place, .. } => {
                send.slice(bytes.start - runs.of(*place).start, bytes.len())
            }
            Payload::Reduction { data, .. } => part(&data.send, bytes),
        }
    }

    /// Gives the program what it gets of `bytes`, which `area` holds.
    pub fn deliver(&self, bytes: Range<usize>, area: &Area) {
        let fill = |room: &Buffer, covered: Range<usize>| {
            let common = overlap(&bytes, &covered);
            if !common.is_empty() {
                let into = room.slice(common.start - covered.start, common.len());
                area.part(common.start - bytes.start, common.len()).read(&into);
            }
        };
        match self {
            Payload::Nothing | Payload::Bcast { is_root: true, .. } => {}
            Payload::Bcast { data, .. } => fill(data, 0..data.len()),
            Payload::Reduction { data, kept, .. } => fill(&data.receive, kept.clone()),
            Payload::Allgather { receive: Blocks::Even { whole, .. }, order, .. } if order.is_sorted() => {
                fill(whole, 0..whole.len());
            }
            Payload::Allgather { receive, runs, order, .. } => {
                for place in (runs.rank_at(bytes.start)..order.len()).take_while(|&at| runs.of(at).start < bytes.end) {
                    fill(&receive.of(order[place].into()), runs.of(place));
                }
            }
        }
    }
}
