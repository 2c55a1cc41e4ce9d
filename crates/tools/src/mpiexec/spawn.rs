//! Starting ranks, within the limit on open files.
//!
//! A rank costs this process three files: its PMI socket and two pipes. Where the limit does not allow that, ranks
//! write straight to this process's output, and cost one.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::io::fcntl_dupfd_cloexec;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::CpuSet;

use super::options::{Options, Program};
use super::placement::Binding;
use super::sys::{self, Signals};
use crate::{Failure, Result};

/// Files that this process needs besides those of the ranks.
const SPARE_FILES: usize = 20;

pub struct Spawner<'a> {
    programs: Vec<(&'a Program, PathBuf)>,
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
    /// Its standard output and standard error.
    pub pipes: Option<[OwnedFd; 2]>,
}

impl<'a> Spawner<'a> {
    pub fn new(options: &'a Options) -> Result<Spawner<'a>> {
        let size: usize = options.programs.iter().map(|program| program.ranks).sum();
        let files_before = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: files_before.maximum, ..files_before });
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let files = |each: usize| (each * size + SPARE_FILES) as u64;
        let least = files(if options.tag_output { 3 } else { 1 });
        if least > limit {
            return Err(format!("{size} ranks need {least} open files, but the limit is {limit} (ulimit -Hn)").into());
        }
        Ok(Spawner {
            programs: options.programs.iter().map(|program| Ok((program, program.file()?))).collect::<Result<_>>()?,
            size,
            bindings: bindings(options)?,
            files_before,
            pipes_output: options.tag_output || (size > 1 && files(3) <= limit),
            placeholder: Some(UnixStream::pair()?.0.into()),
        })
    }

    pub fn start(&mut self, rank: usize, signals: &Signals) -> Result<Started> {
        let mut ranks_so_far = 0;
        let appnum = self.programs.iter().take_while(|(program, _)| {
            ranks_so_far += program.ranks;
            ranks_so_far <= rank
        });
        let appnum = appnum.count();
        let (program, file) = &self.programs[appnum];

        let mut command = Command::new(file);
        command.arg0(&program.name).args(&program.arguments).envs(program.variables.iter().cloned());
        command.envs(["PMI_RANK", "MPI_LOCALRANKID"].map(|name| (name, rank.to_string())));
        command.envs(["PMI_SIZE", "MPI_LOCALNRANKS"].map(|name| (name, self.size.to_string())));
        if let Some(folder) = &program.folder {
            command.current_dir(folder).env("PWD", folder.canonicalize()?);
        }
        if rank > 0 {
            command.stdin(Stdio::null());
        }
        if self.pipes_output {
            command.stdout(Stdio::piped()).stderr(Stdio::piped());
        }

        let (socket, far) = UnixStream::pair()?;
        self.placeholder = None;
        let far = fcntl_dupfd_cloexec(far, 0).map_err(io::Error::from)?;
        let cpus = self.bindings.get(rank).and_then(Binding::cpus).map(cpu_set);
        sys::prepare_rank(&mut command, far, signals, self.files_before, cpus);
        let child = command.spawn().map_err(|cause| Failure::cannot_run(Path::new(&program.name), &cause))?;
        drop(command);
        self.placeholder = Some(UnixStream::pair()?.0.into());

        let pid = Pid::from_child(&child);
        let pipes = child.stdout.zip(child.stderr).map(|(out, err)| [out.into(), err.into()]);
        Ok(Started { pid, appnum, socket, pipes })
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

fn cpu_set(cpus: &[usize]) -> CpuSet {
    let mut set = CpuSet::new();
    cpus.iter().for_each(|&cpu| set.set(cpu));
    set
}
