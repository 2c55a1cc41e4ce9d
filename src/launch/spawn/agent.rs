//! Running this installation's `volley` as the agent of a spawn.

use std::env;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::messages::{self, AS_AGENT, Answer, Refusal, Request};
use crate::base::error::Result;
use crate::error;
use crate::sys::loader;

/// How long a process with no launcher waits at its end for the jobs that it has spawned.
const PATIENCE: Duration = Duration::from_secs(2);

/// The `volley` in the `bin` beside this library's folder.
pub fn path() -> Result<&'static Path> {
    static PATH: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| Some(loader::own_file()?.ancestors().nth(2)?.join("bin/volley")));
    PATH.as_deref().ok_or_else(|| error!(Spawn, "cannot find Volley's installation, since /proc is not mounted"))
}

/// Returns the answer, and the socket to the agent.
pub fn ask(mut request: Request) -> Result<(Answer, UnixStream)> {
    let path = path()?;
    let cannot_run = |cause| error!(Spawn, "cannot run {}, which starts the processes: {cause}", path.display());
    let mut command = Command::new(path);
    command.arg0("mpiexec").arg(AS_AGENT);
    for (name, value) in env::vars_os() {
        if name == "LD_PRELOAD" || name == "LD_AUDIT" {
            // These are for the program alone.
            command.env_remove(&name);
            request.variables.push((name, value));
        } else if name.as_bytes().starts_with(b"PMI_") || name == "MPIEXEC_LAYOUT" {
            command.env_remove(name);
        }
    }
    let (socket, far) = UnixStream::pair().map_err(cannot_run)?;
    let mut child = command.stdin(OwnedFd::from(far)).spawn().map_err(cannot_run)?;
    drop(command);
    // It leaves the work to a child of its own, and exits at once. The program may have reaped it already.
    let _ = child.wait();
    match messages::send(&socket, &request).ok().and_then(|()| messages::receive(&socket)) {
        Some(Answer { refusal: Some(Refusal { is_bad_hint, message }), .. }) => {
            Err(if is_bad_hint { error!(InfoValue, "{message}") } else { error!(Spawn, "{message}") })
        }
        Some(answer) => Ok((answer, socket)),
        None => Err(error!(Spawn, "{} gives no answer: it must be of this library's version", path.display())),
    }
}

/// The `mpiexec` processes of the jobs that a process with no launcher has spawned. They cost it no descriptors.
#[derive(Default)]
pub struct Independents(Mutex<Vec<Pid>>);

impl Independents {
    pub(super) fn add(&self, pid: u32) {
        let mut running = self.0.lock();
        running.retain(|&pid| !ends_by(pid, Instant::now()));
        running.extend(Pid::from_raw(pid as i32));
    }

    /// Gives the jobs a moment to end, so that their last output comes before the shell's prompt.
    pub fn await_end(&self) {
        let deadline = Instant::now() + PATIENCE;
        self.0.lock().retain(|&pid| !ends_by(pid, deadline));
    }
}

fn ends_by(pid: Pid, deadline: Instant) -> bool {
    let Ok(process) = pidfd_open(pid, PidfdFlags::empty()) else { return true };
    let left = || Timespec::try_from(deadline.saturating_duration_since(Instant::now())).unwrap_or_default();
    retry_on_intr(|| poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&left()))) != Ok(0)
}
