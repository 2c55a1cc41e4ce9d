//! How much processor this process may use.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::thread::{CpuSet, Pid, sched_getaffinity};

use super::cgroup::{self, Group};

/// The words of a mask with a bit for each core.
pub const MASK_WORDS: usize = CpuSet::MAX_CPU / 64;

/// The cores that this thread may run on.
pub fn allowed() -> [u64; MASK_WORDS] {
    allowed_to(None)
}

/// The same for any `thread`.
pub fn allowed_to(thread: Option<Pid>) -> [u64; MASK_WORDS] {
    let Ok(set) = sched_getaffinity(thread) else { return [u64::MAX; MASK_WORDS] };
    std::array::from_fn(|word| (0..64).filter(|bit| set.is_set(word * 64 + bit)).map(|bit| 1 << bit).sum())
}

/// How many cores the machine has, whoever may use them.
pub fn online() -> usize {
    static COUNT: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    // SAFETY: this only asks.
    *COUNT.get_or_init(|| unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) as usize })
}

/// The core that this thread runs on.
pub fn current() -> u32 {
    #[cfg(test)]
    if super::coroutine::now().is_some() {
        return 0;
    }
    rustix::thread::sched_getcpu() as u32
}

/// The NUMA node of that core.
pub fn current_numa_node() -> u32 {
    let (mut numa_node, unwanted) = (0_u32, std::ptr::null_mut::<u32>());
    // SAFETY: the kernel writes one number, and takes null for the others.
    unsafe { libc::syscall(libc::SYS_getcpu, unwanted, &raw mut numa_node, unwanted) };
    numa_node
}

/// Yields, and returns whether another thread took the core. That takes three system calls.
pub fn yield_and_notice() -> bool {
    #[cfg(test)]
    if super::coroutine::yield_now() {
        return true;
    }
    // SAFETY: zeroes are valid for the structure's integers, and the call fills it.
    let switches = || unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage);
        usage.ru_nivcsw
    };
    let before = switches();
    std::thread::yield_now();
    switches() != before
}

/// A limit on the time that the processes of a control group get together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quota {
    /// How many whole cores it could keep busy.
    pub cores: u32,
    /// Tells the group from the machine's others, and is not 0.
    pub group: u64,
}

/// The tightest quota that holds for this process.
pub fn quota() -> Option<Quota> {
    quota_under(Path::new("/"))
}

fn quota_under(root: &Path) -> Option<Quota> {
    let of = |group: &Group| {
        let files: &[_] = if group.unified { &["cpu.max"] } else { &["cpu.cfs_quota_us", "cpu.cfs_period_us"] };
        let text = String::from_iter(files.iter().map(|file| group.read(file)));
        let mut numbers = text.split_whitespace().map(str::parse::<u64>);
        let cores = numbers.next()?.ok()?.checked_div(numbers.next()?.ok()?)?;
        Some(Quota { cores: cores.try_into().ok()?, group: group.folder.metadata().ok()?.ino() })
    };
    cgroup::groups(root, "cpu").iter().filter_map(of).min()
}

/// Asks for the shortest time slice, with which this thread, on waking, takes the core from one that computes. Its
/// share of the time stays the same. Kernels before 6.12 ignore the request, and prefer waking threads anyway.
/// Also asks that its short sleeps end on time.
pub fn ask_for_short_turns() {
    let _else_they_end_a_little_late = rustix::thread::set_current_timer_slack(std::num::NonZero::new(1000));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_quota_counts() {
        let root = cgroup::FakeRoot::new("quota");
        let write = |file, text| quota_under(root.with(file, text)).map(|quota| quota.cores);
        assert_eq!(write("proc/self/cgroup", "2:cpuset:/other\n1:cpu,cpuacct:/old\n0::/job/step\n"), None);
        assert_eq!(write("sys/fs/cgroup/job/step/cpu.max", "max 100000\n"), None);
        assert_eq!(write("sys/fs/cgroup/job/cpu.max", "250000 100000\n"), Some(2));
        write("sys/fs/cgroup/cpu/old/cpu.cfs_period_us", "100000\n");
        assert_eq!(write("sys/fs/cgroup/cpu/old/cpu.cfs_quota_us", "-1\n"), Some(2));
        assert_eq!(write("sys/fs/cgroup/cpu/old/cpu.cfs_quota_us", "50000\n"), Some(0));
    }
}
