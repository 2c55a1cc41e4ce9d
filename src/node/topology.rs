//! The hardware resources that this process is confined to by its CPU affinity, as Linux describes them.
//!
//! Types of resource go by hwloc's names, which other MPI libraries use too.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::thread::{CpuSet, sched_getaffinity};

const PROVIDER: &str = "hwloc://";

/// A type of hardware resource.
#[derive(Debug)]
pub struct Resource {
    /// Such as `hwloc://Core`.
    pub name: String,
    /// The lowest CPU of the one instance that this process may use; `None` if it may use several.
    pub instance: Option<u32>,
}

impl Resource {
    /// Whether a program means this type by `name`, in any case and with or without the provider.
    pub fn is_called(&self, name: &str) -> bool {
        [&self.name, &self.name[PROVIDER.len()..]].iter().any(|known| known.eq_ignore_ascii_case(name.trim()))
    }
}

/// The most types that [`resources`] gives.
pub const LEVELS: usize = 8;

/// The types of resource from the machine down to the hardware thread; `None` for those that Linux does not show.
pub fn resources() -> [Option<Resource>; LEVELS] {
    let affinity = sched_getaffinity(None).unwrap_or_default();
    let cpus: Vec<u32> = (0..CpuSet::MAX_CPU).filter(|&cpu| affinity.is_set(cpu)).map(|cpu| cpu as u32).collect();
    let first = cpus.first().copied().unwrap_or(0);
    let folder = PathBuf::from(format!("/sys/devices/system/cpu/cpu{first}"));
    let cache = |level: &str| {
        let holds_data = |cache: &Path| read(cache, "type").is_some_and(|kind| kind != "Instruction");
        let mut caches = entries(&folder.join("cache"), "index");
        let cache = caches.find(|cache| read(cache, "level").as_deref() == Some(level) && holds_data(cache))?;
        read(&cache, "shared_cpu_list")
    };
    [
        ("Machine", Some(format!("0-{}", CpuSet::MAX_CPU))),
        ("Package", read(&folder, "topology/core_siblings_list")),
        ("NUMANode", entries(&folder, "node").find_map(|node| read(&node, "cpulist"))),
        ("L3Cache", cache("3")),
        ("L2Cache", cache("2")),
        ("L1Cache", cache("1")),
        ("Core", read(&folder, "topology/thread_siblings_list")),
        ("PU", Some(first.to_string())),
    ]
    .map(|(name, list)| Some(Resource { name: format!("{PROVIDER}{name}"), instance: instance(&list?, &cpus) }))
}

/// The first CPU of `list`, such as `0-3,8`, if it holds all of `cpus`.
fn instance(list: &str, cpus: &[u32]) -> Option<u32> {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(first.parse::<u32>().ok()?..=last.parse().ok()?)
    };
    let ranges: Vec<_> = list.split(',').map(range).collect::<Option<_>>()?;
    cpus.iter().all(|cpu| ranges.iter().any(|range| range.contains(cpu))).then(|| *ranges[0].start())
}

fn read(folder: &Path, file: &str) -> Option<String> {
    Some(fs::read_to_string(folder.join(file)).ok()?.trim().to_string())
}

fn entries(folder: &Path, prefix: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instance_holds_every_cpu_of_the_process() {
        assert_eq!(instance("4-7,12", &[5, 12]), Some(4));
        assert_eq!(instance("4-7,12", &[5, 8]), None);
        assert_eq!(instance("", &[0]), None);
    }

    #[test]
    fn names_work_as_users_type_them() {
        let [Some(machine), ..] = resources() else { panic!("every process has a machine") };
        assert!(machine.is_called("hwloc://Machine") && machine.is_called(" machine") && !machine.is_called("core"));
    }
}
