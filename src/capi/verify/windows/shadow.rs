//! Which accesses have touched which bytes of one rank's window, and which pairs of them conflict.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::super::finding::{Finding, Kind, Severity};
use super::super::site::Site;
use crate::datatype::Predefined;
use crate::op::Builtin;

/// How many of the earlier runs a new one is compared with.
const MOST_COMPARED: usize = 64;

/// An accumulate of any kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Atomic {
    /// The number of a [`Builtin`], or `None` for a compare-and-swap.
    pub op: Option<u8>,
    /// The number of a [`Predefined`].
    pub element: u8,
    pub promises: Promises,
}

/// What the hints of the origin's window say of accumulates.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Promises {
    /// `accumulate_ops` is `same_op`.
    pub same_op: bool,
    /// `accumulate_ordering` lacks `waw`.
    pub needs_no_order: bool,
}

impl Atomic {
    fn op(self) -> Option<Builtin> {
        Builtin::ALL.get(usize::from(self.op?)).copied()
    }

    fn element(self) -> Predefined {
        Predefined::ALL[usize::from(self.element)]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    Put,
    Get,
    Accumulate(Atomic),
}

impl Action {
    pub fn updates(self) -> bool {
        match self {
            Action::Put => true,
            Action::Get => false,
            Action::Accumulate(atomic) => atomic.op() != Some(Builtin::NoOp),
        }
    }
}

/// What the accesses from one place in one rank have in common.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    /// In `MPI_COMM_WORLD`.
    pub origin: u32,
    pub site: Site,
    pub action: Action,
}

/// Consecutive bytes of an access.
#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    /// From the start of the target's window.
    pub bytes: Range<usize>,
    /// The checksum of what a put writes there.
    pub value: u64,
}

#[derive(Clone)]
pub struct Touch {
    pub source: Source,
    pub run: Run,
    /// Whether it may have reached its target before the accesses that follow it, although no flush has said so.
    pub may_be_complete: bool,
}

const CONFLICT: &str = "two one-sided accesses to the same bytes conflict";
const SEPARATE: &str =
    "Complete the first by a fence, a flush or an unlock before the second begins, or use accumulates.";

impl Touch {
    fn describe(&self, target: usize) -> String {
        let verb = match self.source.action {
            Action::Put => "writes".into(),
            Action::Get => "reads".into(),
            Action::Accumulate(atomic) => {
                let op = atomic.op().map_or("a swap", Builtin::name);
                format!("applies {op} to {} in", atomic.element().name())
            }
        };
        let Range { start, end } = self.run.bytes;
        format!("{verb} bytes {start} to {} of the window of rank {target}", end - 1)
    }

    /// How it conflicts with a `later` one that has some of its bytes, if nothing orders them.
    fn conflict(&self, later: &Touch) -> Option<(Severity, &'static str, &'static str)> {
        let (ours, theirs) = (self.source.action, later.source.action);
        match (ours, theirs) {
            _ if !ours.updates() && !theirs.updates() => None,
            (Action::Accumulate(ours), Action::Accumulate(theirs)) => self.conflict_of_atomics(later, [ours, theirs]),
            (Action::Put, Action::Put) if self.run.bytes == later.run.bytes && self.run.value == later.run.value => {
                let advice = "The standard leaves the result undefined. MPI_Accumulate with MPI_REPLACE defines it.";
                Some((Severity::Warning, "two puts write the same value to the same bytes", advice))
            }
            _ => Some((Severity::Error, CONFLICT, SEPARATE)),
        }
    }

    fn conflict_of_atomics(&self, later: &Touch, both: [Atomic; 2]) -> Option<(Severity, &'static str, &'static str)> {
        let is_ordered = self.source.origin == later.source.origin && !both[0].promises.needs_no_order;
        let (elements, ops) = (both.map(Atomic::element), both.map(Atomic::op));
        let shift = self.run.bytes.start.abs_diff(later.run.bytes.start);
        // The runs of a pair with padding do not start at its elements.
        let is_askew = elements[0].datatype().is_dense() && !shift.is_multiple_of(elements[0].size());
        let (types, operators) = ("Use one predefined type for a location.", "Use one operator, or flush in between.");
        if elements[0].size() != elements[1].size() || is_askew {
            let severity = if is_ordered { Severity::Warning } else { Severity::Error };
            Some((severity, "the elements of two accumulates overlap in part", types))
        } else if is_ordered {
            None
        } else if elements[0] != elements[1] {
            let severity = if elements[0].kind() == elements[1].kind() { Severity::Warning } else { Severity::Error };
            Some((severity, "two accumulates to the same bytes have different types", types))
        } else if ops[0] == ops[1] || ops.contains(&None) {
            // The standard's own examples mix a compare-and-swap with other operators.
            None
        } else if both.iter().all(|atomic| atomic.promises.same_op) {
            Some((Severity::Error, "two accumulates have different operators, against the hint same_op", operators))
        } else {
            let summary = "two accumulates to the same bytes have different operators";
            (!ops.contains(&Some(Builtin::NoOp))).then_some((Severity::Warning, summary, operators))
        }
    }

    /// Reports a conflict. It is only a warning unless the two are `certainly` concurrent.
    pub fn compare(&self, later: &Touch, target: usize, certainly: bool) {
        let Some((severity, summary, advice)) = self.conflict(later) else { return };
        let finding = match severity {
            Severity::Error if self.may_be_complete || !certainly => {
                let summary = format!("{summary}, unless the program orders them in a way that MPI does not see");
                Finding::new(Severity::Warning, Kind::Conflict, summary, advice)
            }
            _ => Finding::new(severity, Kind::Conflict, summary, advice),
        };
        let side = |finding: Finding, touch: &Touch| {
            finding.side(touch.source.origin, &touch.source.site, touch.describe(target))
        };
        [self, later].into_iter().fold(finding, side).report();
    }
}

/// Each byte keeps the first access that has touched it.
#[derive(Default)]
pub struct Shadow {
    /// Disjoint ranges by their starts, each with its end.
    pieces: BTreeMap<usize, (usize, Touch)>,
}

impl Shadow {
    pub fn len(&self) -> usize {
        self.pieces.len()
    }

    pub fn touches(&self) -> impl Iterator<Item = &Touch> {
        self.pieces.values().map(|(_, touch)| touch)
    }

    /// Has the `new` one `meet` those that it overlaps, and returns the starts of the pieces that it gets.
    pub fn insert(&mut self, new: &Touch, mut meet: impl FnMut(&mut Touch)) -> Vec<usize> {
        let (Range { start, mut end }, mut gaps) = (new.run.bytes.clone(), Vec::new());
        let overlapping = self.pieces.range_mut(..end).rev().take_while(|(_, (its_end, _))| *its_end > start);
        for (count, (&its_start, (its_end, old))) in overlapping.enumerate() {
            if count == MOST_COMPARED {
                end = start;
                break;
            }
            meet(old);
            gaps.push(*its_end..end);
            end = its_start;
        }
        gaps.push(start..end);
        gaps.retain(|gap| !gap.is_empty());
        self.pieces.extend(gaps.iter().map(|gap| (gap.start, (gap.end, new.clone()))));
        gaps.into_iter().map(|gap| gap.start).collect()
    }

    pub fn remove(&mut self, start: usize) {
        self.pieces.remove(&start);
    }

    pub fn get_mut(&mut self, start: usize) -> Option<&mut Touch> {
        self.pieces.get_mut(&start).map(|(_, touch)| touch)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::base::call::CallSite;

    #[test]
    fn a_run_meets_exactly_the_first_accesses_to_its_bytes() {
        let (mut rng, site) = (fastrand::Rng::with_seed(22), Site::of(CallSite { function: "", return_address: 0 }));
        for _ in 0..200 {
            let (mut shadow, mut first) = (Shadow::default(), [None; 64]);
            for origin in 0..12 {
                let start = rng.usize(..48);
                let (bytes, mut met) = (start..start + rng.usize(1..16), BTreeSet::new());
                let source = Source { origin, site: site.clone(), action: Action::Get };
                let touch = Touch { source, run: Run { bytes: bytes.clone(), value: 0 }, may_be_complete: false };
                shadow.insert(&touch, |old| _ = met.insert(old.source.origin));
                assert_eq!(met, first[bytes.clone()].iter().flatten().copied().collect());
                first[bytes].iter_mut().for_each(|byte| _ = byte.get_or_insert(origin));
            }
        }
    }
}
