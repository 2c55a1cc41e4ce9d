//! Reads the boards of this machine's running jobs from outside, through a rank's descriptor of their shared memory.
//!
//! The kernel lets only the same user open that. Nothing is written, and no rank is signalled.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

#[allow(dead_code, reason = "only the library writes notices")]
#[path = "../../../src/diagnosis/notice.rs"]
mod notice;
#[path = "../../../src/diagnosis/table.rs"]
mod table;

use notice::{JOB_SIZE, MAGIC, Notice, PROCESSES, WORDS};

/// The part of a job that runs on this machine.
pub struct Job {
    /// The processes that hold its memory, as this command sees them.
    pub pids: Vec<u32>,
    size: u64,
    notices: Vec<Notice>,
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
    let mut notices = Vec::from_iter(parts.iter().flat_map(|part| part.notices.clone()));
    notices.sort_by_key(|notice| notice.process);
    table::render(&notices, table::now())
}

/// Whether `pid` is `ancestor`, or was started by it or by one of its descendants.
pub fn descends(pid: u32, ancestor: u32) -> bool {
    let parent = |pid: &u32| {
        let status = fs::read(format!("/proc/{pid}/status")).ok()?;
        String::from_utf8_lossy(&status).lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    std::iter::successors(Some(pid), parent).any(|pid| pid == ancestor)
}

/// Reads a page of the board until two readings agree, since its rank may be writing it.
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
        let heading = page(memory, 0).filter(|heading| heading[0] == MAGIC)?;
        let pages = (1..=heading[PROCESSES].min(u16::MAX.into())).filter_map(|index| page(memory, index));
        let notices = pages.map(|words| Notice::decode(&words)).filter(|notice| notice.pid != 0).collect();
        Some(Job { pids, size: heading[JOB_SIZE], notices })
    }

    pub fn heading(&self) -> String {
        let program = fs::read(format!("/proc/{}/comm", self.pids[0])).unwrap_or_default();
        let program = String::from_utf8_lossy(&program).trim_end().replace(char::is_control, "?");
        format!("{program} (process {}): {} of its {} ranks run here", self.pids[0], self.notices.len(), self.size)
    }

    pub fn pid_list(&self) -> String {
        self.notices.iter().map(|notice| format!("  rank {} is process {}\n", notice.process, notice.pid)).collect()
    }
}
