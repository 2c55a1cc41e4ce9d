//! `volley status`: what the ranks of running jobs wait for.

use std::ffi::OsString;

use crate::status::{Job, descends, jobs, table};
use crate::{Result, say};

pub fn run(arguments: &[OsString]) -> Result<()> {
    let (flags, others): (Vec<_>, Vec<_>) = arguments.iter().partition(|argument| *argument == "--pids");
    let parse = |pid: &OsString| {
        pid.to_str().and_then(|pid| pid.trim().parse().ok()).ok_or(format!("{pid:?} is no process id"))
    };
    let chosen = others.into_iter().map(parse).collect::<std::result::Result<Vec<u32>, _>>()?;
    let jobs = jobs(|pid| chosen.is_empty() || chosen.iter().any(|&ancestor| descends(pid, ancestor)));
    if jobs.is_empty() {
        return Err(if chosen.is_empty() {
            "you have no job running on this machine"
        } else {
            "that process is no job of yours"
        }
        .to_string()
        .into());
    }
    let describe = |job: &Job| {
        format!(
            "{}\n{}",
            job.heading(),
            if flags.is_empty() { table(std::slice::from_ref(job)) } else { job.pid_list() }
        )
    };
    say(jobs.iter().map(describe).collect::<Vec<_>>().join("\n").trim_end())
}
