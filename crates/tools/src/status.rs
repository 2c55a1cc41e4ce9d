//! Reads the status pages of this machine's running jobs from outside, through a rank's descriptor of their shared memory.
//!
//! The kernel lets only the same user open that. Nothing is written, and no rank is signalled.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

#[allow(dead_code, reason = "only the library writes statuses")]
#[path = "../../../src/diagnosis/rank_status.rs"]
mod rank_status;
#[path = "../../../src/diagnosis/table.rs"]
mod table;

use rank_status::{JOB_SIZE, MAGIC, PROCESSES, RankStatus, WORDS};

/// The part of a job that runs on this machine.
pub struct Job {
    /// The processes that hold its memory, as this command sees them.
    pub pids: Vec<u32>,
    size: u64,
    statuses: Vec<RankStatus>,
}

/// Each of our jobs that has a process for which `wanted` holds.
pub fn jobs(wanted: impl Fn(u32) -> bool) -> Vec<Job> {
    let mut memories = BTreeMap::<u64, (PathBuf, Vec<u32>)>::new();
    let pids = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    for pid in pids {
        let descriptors =
            fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten().map(|entry| entry.path());
        for path in
            descriptors.filter(|path| fs::read_link(path).is_ok_and(|to| to.as_os_str() == "/memfd:volley (deleted)"))
        {
            if let Ok(memory) = fs::metadata(&path) {
                memories.entry(memory.ino()).or_insert((path, Vec::new())).1.push(pid);
            }
        }
    }
    let memories = memories.into_values().filter(|(_, pids)| pids.iter().any(|&pid| wanted(pid)));
    memories.filter_map(|(path, pids)| Job::read(&File::open(path).ok()?, pids)).collect()
}

/// One table for the `parts` of a job.
pub fn table(parts: &[Job]) -> String {
    let mut statuses = Vec::from_iter(parts.iter().flat_map(|part| part.statuses.clone()));
    statuses.sort_by_key(|status| status.process);
    table::render(&statuses, table::now())
}

/// Whether `pid` is `ancestor`, or was started by it or by one of its descendants.
pub fn descends(pid: u32, ancestor: u32) -> bool {
    ancestry(pid).any(|pid| pid == ancestor)
}

/// `pid`, its parent, and so on.
pub fn ancestry(pid: u32) -> impl Iterator<Item = u32> {
    let parent = |pid: &u32| {
        let status = fs::read(format!("/proc/{pid}/status")).ok()?;
        String::from_utf8_lossy(&status).lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    std::iter::successors(Some(pid), parent)
}

/// Reads a status page until two readings agree, since its rank may be writing it.
fn page(memory: &File, index: u64) -> Option<[u64; WORDS]> {
    const ATTEMPTS: usize = 100;
    let read = || {
        let mut words = [[0; 8]; WORDS];
        memory.read_exact_at(words.as_flattened_mut(), index * 8 * WORDS as u64).ok()?;
        Some(words.map(u64::from_ne_bytes))
    };
    (0..ATTEMPTS).find_map(|_| read().filter(|words| (index == 0 || words[0] % 2 == 0) && read() == Some(*words)))
}

impl Job {
    fn read(memory: &File, pids: Vec<u32>) -> Option<Job> {
        let header = page(memory, 0).filter(|header| header[0] == MAGIC)?;
        let pages = (1..=header[PROCESSES].min(u16::MAX.into())).filter_map(|index| page(memory, index));
        let statuses = pages.map(|words| RankStatus::decode(&words)).filter(|status| status.pid != 0).collect();
        Some(Job { pids, size: header[JOB_SIZE], statuses })
    }

    pub fn heading(&self) -> String {
        let program = fs::read(format!("/proc/{}/comm", self.pids[0])).unwrap_or_default();
        let program = String::from_utf8_lossy(&program).trim_end().replace(char::is_control, "?");
        format!("{program} (process {}): {} of its {} ranks run here", self.pids[0], self.statuses.len(), self.size)
    }

    pub fn pid_list(&self) -> String {
        self.statuses.iter().map(|status| format!("  rank {} is process {}\n", status.process, status.pid)).collect()
    }
}
