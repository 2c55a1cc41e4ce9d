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

/// Asks for the shortest time slice, with which this thread, on waking, takes the core from one that computes. Its
/// share of the time stays the same. Kernels before 6.12 ignore the request, and prefer waking threads anyway.
pub fn ask_for_short_turns() {
    const SLICE_NANOSECONDS: u64 = 100_000;
    // SAFETY: zeroes are valid for the structure's integers, and each call accesses no more than its size.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        let known = libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size_of_val(&attributes), 0) == 0;
        if known && attributes.sched_policy == libc::SCHED_OTHER as u32 {
            attributes.sched_runtime = SLICE_NANOSECONDS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}
