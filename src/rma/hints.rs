//! The hints of a window. Only those about allocation change anything: the others waive guarantees that cost nothing.

use crate::object::Info;

const NONCONTIGUOUS: &str = "alloc_shared_noncontig";

/// Whether a value, trimmed and in lower case, is one that its key takes.
type Syntax = fn(&str) -> bool;

const FLAG: Syntax = |value| value.parse::<bool>().is_ok();
const ORDERING: Syntax =
    |value| value == "none" || value.split(',').all(|order| ["rar", "raw", "war", "waw"].contains(&order.trim()));

/// Each with its default.
const KEYS: [(&str, &str, Syntax); 7] = [
    ("no_locks", "false", FLAG),
    ("accumulate_ordering", "rar,raw,war,waw", ORDERING),
    ("accumulate_ops", "same_op_no_op", |value| ["same_op", "same_op_no_op"].contains(&value)),
    ("mpi_accumulate_granularity", "0", |value| value.parse::<usize>().is_ok()),
    ("same_size", "false", FLAG),
    ("same_disp_unit", "false", FLAG),
    (NONCONTIGUOUS, "false", FLAG),
];

pub struct Hints {
    in_force: Info,
    /// Of allocated memory: a power of two.
    pub(super) alignment: usize,
}

impl Default for Hints {
    fn default() -> Self {
        let defaults = KEYS.iter().map(|&(key, default, _)| (key, default));
        Hints { in_force: defaults.collect(), alignment: 1 }
    }
}

impl Hints {
    pub fn new(info: Option<&Info>, alignment: usize) -> Self {
        let hints = Hints { alignment, ..Hints::default() };
        info.inspect(|info| hints.take(info, |_| true));
        hints
    }

    fn take(&self, info: &Info, wanted: impl Fn(&str) -> bool) {
        for (key, _, is_valid) in KEYS.iter().filter(|(key, ..)| wanted(key)) {
            if let Some(value) = info.get(key).map(|value| value.trim().to_lowercase()).filter(|value| is_valid(value))
            {
                self.in_force.set(key, &value);
            }
        }
    }

    /// Takes the hints of `info` that a window can still follow.
    pub fn update(&self, info: &Info) {
        self.take(info, |key| key != NONCONTIGUOUS);
    }

    pub fn in_force(&self) -> Info {
        self.in_force.clone()
    }

    pub(super) fn noncontiguous(&self) -> bool {
        self.in_force.flag(NONCONTIGUOUS) == Some(true)
    }
}
