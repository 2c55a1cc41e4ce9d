//! Handing a job with other hosts to srun, Hydra or Open MPI's launcher.
//!
//! That launcher is told only how many ranks go to which host, and starts this program as each of them. There it binds
//! itself, sets its variables and becomes the user's program. So the options mean the same under every launcher, and
//! none of them, nor a remote shell, gets to interpret the user's words.

mod launchers;
mod order;
mod rank;

use std::env;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, kill_process};

pub use rank::run_rank;

use super::cause::Cause;
use super::input::Readers;
use super::layout::Layout;
use super::options::{self, Options};
use super::output::Files;
use super::rank::Identity;
use super::sys::{self, Received, Signals};
use crate::{Failure, Result};

/// The first argument with which the other launcher starts this program.
pub const AS_RANK: &str = "as-rank";

/// How long the launcher has to end a job that has timed out.
const CLEAN_UP: Duration = Duration::from_secs(30);

pub fn run(options: &Options, layout: &Layout) -> Result<()> {
    options.programs.iter().try_for_each(super::Program::refuse_open_folders)?;
    let launch = launchers::choose(options, layout)?;
    let mut command = Command::new(&launch.program);
    command.args(&launch.arguments);
    let is_ours = |name: &str| options::is_consumed(name) || name == "MPIEXEC_TIMEOUT" || name.starts_with("PMI_");
    for (name, _) in env::vars_os().filter(|(name, _)| is_ours(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    for (name, value) in &launch.variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    if options.readers == Readers::Nobody {
        command.stdin(Stdio::null());
    }
    open_shared_files(options, &mut command)?;

    let signals = Signals::watch()?;
    sys::prepare_child(&mut command, &signals, Signal::TERM);
    let child = command.spawn().map_err(|cause| Failure::cannot_run(&launch.program, &cause))?;
    let (status, has_timed_out) = supervise(child, &signals, options.timeout)?;
    match (options.timeout.filter(|_| has_timed_out), exit_code(status)) {
        (Some(limit), _) => Err(Cause::TimedOut(limit, String::new()).into()),
        (None, 0) => Ok(()),
        (None, status) => {
            Err(Failure { message: format!("{} ended with status {status}", launch.program.display()), status })
        }
    }
}

/// A file that all ranks share is written here, as the output of the launcher.
fn open_shared_files(options: &Options, command: &mut Command) -> Result<()> {
    let anyone = Identity { rank: 0, size: 1, local_rank: 0, local_size: 1, host: String::new(), host_index: 0 };
    let mut files = Files::default();
    for (index, pattern) in options.routing.files.iter().enumerate() {
        let Some(pattern) = pattern.as_ref().filter(|pattern| !pattern.names_rank()) else { continue };
        if pattern.names_host() {
            return Err("with other hosts, the name of an output file that has %h or %p needs %r too"
                .to_string()
                .into());
        }
        let file = files.open(pattern.path(&anyone))?.try_clone()?;
        match index {
            0 => command.stdout(file),
            _ => command.stderr(file),
        };
    }
    Ok(())
}

/// Passes signals on to the launcher until it ends. Returns its status, and whether the time ran out.
fn supervise(mut child: Child, signals: &Signals, limit: Option<Duration>) -> Result<(ExitStatus, bool)> {
    let pid = Pid::from_child(&child);
    let (mut deadline, mut has_timed_out) = (limit.map(|limit| Instant::now() + limit), false);
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok((status, has_timed_out));
        }
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let left = left.and_then(|left| Timespec::try_from(left).ok());
        retry_on_intr(|| poll(&mut [PollFd::new(signals, PollFlags::IN)], left.as_ref()))
            .map_err(std::io::Error::from)?;
        while let Some(Received { signal, from_terminal }) = signals.next() {
            if signal != Signal::CHILD && !from_terminal {
                let _ = kill_process(pid, signal);
            }
        }
        if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            let _ = kill_process(pid, if has_timed_out { Signal::KILL } else { Signal::TERM });
            (deadline, has_timed_out) = (Some(Instant::now() + CLEAN_UP), true);
        }
    }
}

/// As a shell reports it.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}
