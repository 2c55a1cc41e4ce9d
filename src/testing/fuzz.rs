//! What the fuzz tests share. Each is a unit test whose name begins with `fuzz_`, and whose input follows from the
//! number in `FUZZ_SEED`. `scripts/fuzz` runs them with one seed after another.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

pub use fastrand::Rng;

use crate::datatype::Buffer;
use crate::launch::fatal::ENDED;

fn seed() -> u64 {
    std::env::var("FUZZ_SEED").map_or(0, |seed| seed.parse().expect("FUZZ_SEED is a number"))
}

pub fn run(cases: u64, mut case: impl FnMut(&mut Rng)) {
    let seed = seed();
    (0..cases).for_each(|index| case(&mut Rng::with_seed(seed << 20 | index)));
}

/// Fails a test whose input no longer gets past the first checks. A seed other than the default may be unlucky.
#[track_caller]
pub fn assert_reached(is_reached: bool, what: &str) {
    assert!(is_reached || seed() != 0, "no case has {what}");
}

/// Runs `work`, which may end the job over a protocol error but must not panic. Returns whether the job goes on.
pub fn until_refused(work: impl FnOnce()) -> bool {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(()) => true,
        Err(panic) if panic.downcast_ref::<String>().is_some_and(|message| message.starts_with(ENDED)) => false,
        Err(panic) => resume_unwind(panic),
    }
}

/// Mostly a number up to `usual`, and else one at which arithmetic tends to fail.
pub fn word(rng: &mut Rng, usual: u64) -> u64 {
    match rng.u8(..16) {
        0 => rng.u64(..),
        1 => (1u64 << rng.u8(..64)).wrapping_sub(rng.u64(..3)),
        2 => rng.u64(..=usual).wrapping_neg(),
        _ => rng.u64(..=usual),
    }
}

/// Makes a few changes to `bytes`, some of them with the format's own `tokens`.
pub fn damage(rng: &mut Rng, bytes: &mut Vec<u8>, tokens: &[&str]) {
    for _ in 0..rng.u8(..4) {
        let start = rng.usize(..=bytes.len());
        let range = start..bytes.len().min(start + rng.usize(..6));
        let new = match rng.u8(..8) {
            0 => vec![rng.u8(..)],
            1 => bytes[range.clone()].repeat(rng.usize(..2000)),
            2 | 3 => word(rng, 9).to_string().into_bytes(),
            4 => Vec::new(),
            _ => tokens[rng.usize(..tokens.len())].into(),
        };
        bytes.splice(range, new);
    }
}

/// A buffer between two stretches of zeroes that nothing may write to.
pub struct Guarded(Buffer);

impl Guarded {
    const GUARD: usize = 4096;

    pub fn new(len: usize) -> Guarded {
        Guarded(Buffer::from_vec(vec![0; len + 2 * Self::GUARD]))
    }

    pub fn inside(&self) -> Buffer {
        self.0.slice(Self::GUARD, self.0.len() - 2 * Self::GUARD)
    }

    pub fn is_intact(&self) -> bool {
        [0, self.0.len() - Self::GUARD].iter().all(|&at| self.0.slice(at, Self::GUARD).to_vec() == [0; Self::GUARD])
    }
}
