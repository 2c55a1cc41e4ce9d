//! Reads the description of this machine from the kernel.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::thread::{CpuSet, sched_getaffinity};

use super::machine::{Level, Machine};

/// The CPUs that this process has inherited, from `taskset`, a batch system or a container.
pub fn this_machine() -> io::Result<Machine> {
    let usable = sched_getaffinity(None)?;
    Ok(read(Path::new("/sys/devices/system/cpu"), (0..CpuSet::MAX_CPU).filter(|&cpu| usable.is_set(cpu))))
}

pub fn read(root: &Path, usable: impl IntoIterator<Item = usize>) -> Machine {
    Machine::new(usable, |cpu, level| {
        let folder = root.join(format!("cpu{cpu}"));
        let list = match level {
            Level::Core => folder.join("topology/thread_siblings_list"),
            Level::L1Cache => data_cache(&folder, "1")?.join("shared_cpu_list"),
            Level::L2Cache => data_cache(&folder, "2")?.join("shared_cpu_list"),
            Level::L3Cache => data_cache(&folder, "3")?.join("shared_cpu_list"),
            Level::Numa => numbered_entries(&folder, "node").next()?.join("cpulist"),
            Level::Socket => folder.join("topology/core_siblings_list"),
            Level::HardwareThread | Level::Machine => return None,
        };
        // The kernel's lists ascend.
        fs::read_to_string(list).ok()?.split([',', '-', '\n']).next()?.parse().ok()
    })
}

fn data_cache(cpu: &Path, level: &str) -> Option<PathBuf> {
    let holds = |file: PathBuf, value: &str| fs::read_to_string(file).is_ok_and(|text| text.trim() == value);
    numbered_entries(&cpu.join("cache"), "index")
        .find(|cache| holds(cache.join("level"), level) && !holds(cache.join("type"), "Instruction"))
}

/// The entries of a folder whose names are `stem` and a number.
fn numbered_entries(folder: &Path, stem: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let is_numbered = move |name: &str| name.strip_prefix(stem).is_some_and(|rest| rest.parse::<usize>().is_ok());
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(move |entry| entry.file_name().to_str().is_some_and(is_numbered)).map(|entry| entry.path())
}
