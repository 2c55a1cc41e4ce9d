//! Starting ranks, within the limit on open files.
//!
//! A rank costs this process three files: its PMI socket and two pipes. Where the limit does not allow that, ranks
//! write straight to this process's output, and cost one. Output files and a copy of standard input come on top.

use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::io::fcntl_dupfd_cloexec;
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, setrlimit};

use super::hosts;
use super::input::Readers;
use super::options::Options;
use super::output::Output;
use super::placement::Binding;
use super::program::Program;
use super::rank::{self, Identity};
use super::sys::{self, Signals};
use crate::{Failure, Result};

/// Files that this process needs besides those of the ranks.
const SPARE_FILES: usize = 20;

pub struct Spawner<'a> {
    options: &'a Options,
    /// The file of each program.
    files: Vec<PathBuf>,
    pub size: usize,
    /// By rank. Empty if no option asks for a placement.
    bindings: Vec<Binding>,
    files_before: Rlimit,
    pipes_output: bool,
    /// Holds a low descriptor free for each rank's end of its socket, since shell scripts can name only 0 to 9.
    placeholder: Option<OwnedFd>,
}

pub struct Started {
    pub pid: Pid,
    pub appnum: usize,
    pub socket: UnixStream,
    /// Where to copy standard input to.
    pub input: Option<PipeWriter>,
}

impl<'a> Spawner<'a> {
    pub fn new(options: &'a Options) -> Result<Spawner<'a>> {
        let size = options.size();
        let files_before = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: files_before.maximum, ..files_before });
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let own_files = options.routing.files.iter().flatten().filter(|pattern| pattern.names_rank()).count();
        let extra = own_files + usize::from(options.readers == Readers::All);
        let files = |each: usize| ((each + extra) * size + SPARE_FILES) as u64;
        let least = files(if options.routing.is_plain() { 1 } else { 3 });
        if least > limit {
            return Err(format!("{size} ranks need {least} open files, but the limit is {limit} (ulimit -Hn)").into());
        }
        Ok(Spawner {
            options,
            files: options.programs.iter().map(Program::file).collect::<Result<_>>()?,
            size,
            bindings: bindings(options)?,
            files_before,
            pipes_output: !options.routing.is_plain() || (size > 1 && files(3) <= limit),
            placeholder: Some(UnixStream::pair()?.0.into()),
        })
    }

    pub fn start(&mut self, rank: usize, signals: &Signals, output: &mut Output) -> Result<Started> {
        let (size, appnum) = (self.size, self.options.appnum(rank));
        let identity =
            Identity { rank, size, local_rank: rank, local_size: size, host: hosts::this_name(), host_index: 0 };
        let mut command = rank::command(self.options, &identity, &self.files[appnum])?;
        output.connect(&mut command, &identity, self.pipes_output)?;
        let mut input = None;
        if self.options.readers == Readers::All {
            let (reader, writer) = io::pipe()?;
            command.stdin(reader);
            input = Some(writer);
        } else if self.options.readers != Readers::One(rank) {
            command.stdin(Stdio::null());
        }

        let (socket, far) = UnixStream::pair()?;
        self.placeholder = None;
        let far = fcntl_dupfd_cloexec(far, 0).map_err(io::Error::from)?;
        command.env("PMI_FD", far.as_raw_fd().to_string());
        sys::pass_on(&mut command, far);
        sys::confine(
            &mut command,
            self.files_before,
            self.bindings.get(rank).and_then(Binding::cpus).map(sys::cpu_set),
        );
        sys::prepare_child(&mut command, signals, Signal::KILL);
        let name = Path::new(&self.options.programs[appnum].name);
        let child = command.spawn().map_err(|cause| Failure::cannot_run(name, &cause))?;
        drop(command);
        self.placeholder = Some(UnixStream::pair()?.0.into());
        Ok(Started { pid: Pid::from_child(&child), appnum, socket, input })
    }
}

/// Places the ranks, and prints the report of `--report-bindings`.
fn bindings(options: &Options) -> Result<Vec<Binding>> {
    let Some((placement, machine)) = &options.placement else { return Ok(Vec::new()) };
    let programs: Vec<_> = options.programs.iter().map(|program| program.ranks).collect();
    let bindings = placement.bindings(machine, &programs)?;
    if options.report_bindings {
        for (rank, binding) in bindings.iter().enumerate() {
            let _ = writeln!(io::stderr(), "rank {rank} is {}", machine.describe(binding));
        }
    }
    Ok(bindings)
}
