//! A simulated job: whole engines, from 2 to 10,000, stepped by one thread.
//!
//! Each rank is a coroutine that makes ordinary blocking calls. Ranks of one node use the real shared-memory transport,
//! and the others a simulated network. Time is virtual, and one seed decides every delay and the order in which ranks
//! run, so a failure replays exactly: `SEED=17 cargo test --lib simulation::`.

mod collectives;
mod failures;
mod job;
mod messages;
mod recovery;
mod scale;
mod scheduler;
mod windows;

use std::ops::RangeInclusive;

use fastrand::Rng;
pub use job::Rank;
use job::Setup;

/// Runs `program` as `count` jobs, with the seeds from `FIRST_SEED` on or just that in `SEED`. `SEEDS` multiplies the count.
pub fn explore(count: u64, ranks: RangeInclusive<usize>, program: fn(&Rank)) {
    explore_with(count, |seed| Setup::random(seed, ranks.clone()), program);
}

fn explore_with(count: u64, setup: impl Fn(u64) -> Setup, program: fn(&Rank)) {
    let number = |name| std::env::var(name).ok().map(|text| text.trim().parse::<u64>().expect("a number"));
    let first = number("FIRST_SEED").unwrap_or(0);
    for seed in number("SEED").map_or(first..first + count * number("SEEDS").unwrap_or(1), |seed| seed..seed + 1) {
        setup(seed).run(program);
    }
}

/// `len` bytes that depend on `key`.
fn noise(key: usize, len: usize) -> Vec<u8> {
    let mut period = [0; 251];
    Rng::with_seed(key as u64).fill(&mut period);
    let mut bytes = period.repeat(len.div_ceil(period.len()));
    bytes.truncate(len);
    bytes
}

/// A length on either side of the protocols' thresholds, and mostly short.
fn length(rng: &mut Rng) -> usize {
    let most = [40, 40, 40, 3000, 20_000, 150_000][rng.usize(..6)];
    rng.usize(..most)
}
