//! What memory this machine has, and how much more this process can take.
//!
//! Asking for more gets a process killed, where it should get an error.

use std::fs::read_to_string;
use std::ops::Range;
use std::path::Path;

use super::cgroup::{self, Group};

/// Where one version of control groups keeps its accounts of memory.
struct Accounts {
    limit: &'static str,
    usage: &'static str,
    /// The lines of `memory.stat` that count what the kernel can take back.
    cached: [&'static str; 2],
}

const UNIFIED: Accounts =
    Accounts { limit: "memory.max", usage: "memory.current", cached: ["inactive_file", "active_file"] };
const LEGACY: Accounts = Accounts {
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    cached: ["total_inactive_file", "total_active_file"],
};

/// The bytes that both the machine and this process's control groups have left, if any of them says.
pub fn available() -> Option<usize> {
    available_under(Path::new("/"))
}

/// Whether it matters where a page lies.
pub fn has_several_numa_nodes() -> bool {
    read_to_string("/sys/devices/system/node/has_memory").is_ok_and(|list| list.contains(['-', ',']))
}

/// Whether the kernel never overcommits. Touching a page of shared memory can then raise `SIGBUS` while memory is free.
pub fn is_strictly_accounted() -> bool {
    read_to_string("/proc/sys/vm/overcommit_memory").is_ok_and(|mode| mode.trim() == "2")
}

fn available_under(root: &Path) -> Option<usize> {
    let machine = read_to_string(root.join("proc/meminfo")).ok().and_then(|text| {
        Some((field(&text, "MemAvailable:")? + field(&text, "SwapFree:").unwrap_or(0)).saturating_mul(1024))
    });
    cgroup::groups(root, "memory").iter().filter_map(left).chain(machine).min()
}

fn left(group: &Group) -> Option<usize> {
    let accounts = if group.unified { UNIFIED } else { LEGACY };
    let number = |file| group.read(file).trim().parse::<usize>().ok();
    let (limit, usage) = (number(accounts.limit)?, number(accounts.usage)?);
    let statistics = group.read("memory.stat");
    let cached = accounts.cached.iter().filter_map(|name| field(&statistics, name)).sum();
    Some(limit.saturating_sub(usage.saturating_sub(cached)))
}

/// The number after `name` at the start of a line.
fn field(text: &str, name: &str) -> Option<usize> {
    text.lines()
        .map(str::split_whitespace)
        .find_map(|mut words| words.next().filter(|&word| word == name).and(words.next()))?
        .parse()
        .ok()
}

/// Whether all these addresses belong to some mapping of this process. Valgrind would take `msync` for a read of them.
pub fn is_mapped(range: Range<usize>) -> bool {
    let (page, mut answers) = (rustix::param::page_size(), [std::mem::MaybeUninit::<u8>::uninit(); 2048]);
    let most = answers.len() * page;
    (range.start & !(page - 1)..range.end).step_by(most).all(|start| {
        let (address, len) = (std::ptr::without_provenance_mut(start), most.min(range.end - start));
        // SAFETY: the kernel only looks the range up, and there is room for an answer about each page.
        let outcome = unsafe { libc::mincore(address, len, answers.as_mut_ptr().cast()) };
        outcome == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_limit_counts() {
        let root = cgroup::FakeRoot::new("memory");
        let write = |file, text| available_under(root.with(file, text));
        assert_eq!(write("proc/self/cgroup", "4:cpu,memory:/old\n0::/job/step\n"), None);
        assert_eq!(write("proc/meminfo", "MemTotal: 99 kB\nMemAvailable:   8 kB\nSwapFree: 2 kB\n"), Some(10240));
        write("sys/fs/cgroup/job/step/memory.current", "100\n");
        assert_eq!(write("sys/fs/cgroup/job/step/memory.max", "max\n"), Some(10240));
        write("sys/fs/cgroup/job/memory.current", "3000\n");
        assert_eq!(write("sys/fs/cgroup/job/memory.max", "5000\n"), Some(2000));
        assert_eq!(
            write("sys/fs/cgroup/job/memory.stat", "file 900\ninactive_file 300\nactive_file 200\n"),
            Some(2500)
        );
        write("sys/fs/cgroup/memory/old/memory.usage_in_bytes", "700\n");
        assert_eq!(write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "600\n"), Some(0));
    }
}
