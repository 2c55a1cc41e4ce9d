//! How much processor this process may use.

use rustix::thread::{CpuSet, sched_getaffinity};

/// The words of a mask with a bit for each core.
pub const MASK_WORDS: usize = CpuSet::MAX_CPU / 64;

/// The cores that this thread may run on.
pub fn allowed() -> [u64; MASK_WORDS] {
    let Ok(set) = sched_getaffinity(None) else { return [u64::MAX; MASK_WORDS] };
    std::array::from_fn(|word| (0..64).filter(|bit| set.is_set(word * 64 + bit)).map(|bit| 1 << bit).sum())
}

/// How many cores' worth of time the control group grants, if that is less than the affinity mask offers.
pub fn quota() -> Option<usize> {
    let granted = std::thread::available_parallelism().ok()?.get();
    (granted < sched_getaffinity(None).ok()?.count() as usize).then_some(granted)
}
