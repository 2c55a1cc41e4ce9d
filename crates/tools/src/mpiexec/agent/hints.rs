//! The info keys of `MPI_Comm_spawn`: the standard's, and some of the peers'.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use rustix::fs::{Access, access};
use rustix::system::uname;

use super::soft;
use crate::mpiexec::hosts::{self, Dialect, HostList};
use crate::mpiexec::{Program, options, text_file};
use crate::{Failure, Result, messages};

/// Keys of Open MPI that would change the result, and that are not followed.
const REFUSED: &str = "bind_to map_by rank_by mapper ppr npernode pernode pe cpu_list ompi_non_mpi ompi_param \
                       ompi_preload_binary ompi_preload_files ompi_stdin_target";
/// Their values that ask for what is done anyway.
const HARMLESS: [&str; 5] = ["none", "false", "slot", ":oversubscribe", "slot:oversubscribe"];

/// One program, with what its hints ask for.
#[derive(Default)]
pub struct Wish {
    pub program: Program,
    pub adds_hosts: bool,
    hosts: Option<HostList>,
    architecture: Option<String>,
    /// The value of `soft`, if it has no number that is small enough.
    unmet_counts: Option<String>,
}

impl Wish {
    /// Fails for a hint that is malformed or not supported.
    pub fn new(asked: &messages::Program, variables: &[(OsString, OsString)]) -> Result<Wish> {
        let (name, arguments) = (asked.command.clone(), asked.arguments.clone());
        let program =
            Program { ranks: asked.count, name, arguments, variables: variables.into(), ..Program::default() };
        let mut wish = Wish { program, ..Wish::default() };
        let file = asked.hints.iter().find(|(key, _)| key == "file").map(|(_, path)| read(path.trim().as_ref()));
        let from_file = file.transpose().map_err(|cause| cause.within("info key file"))?.unwrap_or_default();
        // The last one wins: a key of the object beats one of the file, and a list of hosts beats a file of them.
        let mut hints = Vec::from_iter(from_file.iter().chain(&asked.hints));
        hints[from_file.len()..].sort_by_key(|(key, _)| !key.ends_with("hostfile"));
        for (key, value) in hints {
            wish.apply(key, value, asked.count).map_err(|cause| cause.within(format!("info key {key}")))?;
        }
        Ok(wish)
    }

    fn apply(&mut self, key: &str, untrimmed: &str, most: usize) -> Result<()> {
        let value = untrimmed.trim();
        match key {
            "wdir" => self.program.folder = Some(value.into()),
            "path" => self.program.search = Some(value.into()),
            "arch" => self.architecture = Some(value.into()),
            "host" | "hosts" | "add-host" => self.hosts = Some(HostList::parse(value, Dialect::Hydra)?),
            "hostfile" | "add-hostfile" => self.hosts = Some(HostList::read(value.as_ref(), Dialect::Hydra)?),
            "soft" => {
                let count = soft::largest(value, most)?;
                (self.program.ranks, self.unmet_counts) =
                    (count.unwrap_or(most), count.is_none().then(|| value.into()));
            }
            "mpi_initial_errhandler" => self.program.variables.push(options::errhandler_setting(value)?),
            "env" => {
                for line in untrimmed.lines().filter(|line| !line.trim().is_empty()) {
                    let (name, value) = assignment(line)?;
                    self.program.variables.push((name.into(), value.into()));
                }
            }
            _ if REFUSED.split(' ').any(|refused| refused == key) && !HARMLESS.contains(&&*value.to_lowercase()) => {
                return Err(format!("{value:?} is not supported; host and hostfile place the processes").into());
            }
            _ => {}
        }
        self.adds_hosts |= matches!(key, "add-host" | "add-hostfile");
        Ok(())
    }

    /// Fails if the program cannot be started as asked.
    pub fn check(&mut self) -> Result<()> {
        if let Some(counts) = &self.unmet_counts {
            return Err(format!("soft is {counts:?}, which has no number from 0 to {}", self.program.ranks).into());
        }
        let machine = uname().machine().to_string_lossy().into_owned();
        if let Some(wanted) = self.architecture.as_ref().filter(|wanted| !wanted.eq_ignore_ascii_case(&machine)) {
            return Err(format!("arch is {wanted:?}, but the job runs on {machine}").into());
        }
        if let Some(folder) = self.program.folder.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(format!("wdir is {folder:?}, which is no folder").into());
        }
        self.find_file()
    }

    /// Looks where `mpiexec` does, and then for a relative name in `path` and in the parent's folder, as the peers do.
    fn find_file(&mut self) -> Result<()> {
        let program = &mut self.program;
        let mut file = program.file()?;
        if !file.is_file() {
            let folders = program.search.iter().flat_map(std::env::split_paths).chain([".".into()]);
            if let Some(found) = folders.map(|folder| folder.join(&program.name)).find(|file| file.is_file()) {
                file = path::absolute(found)?;
                program.name = file.clone().into();
            }
        }
        let runs = if file.is_dir() { Err(rustix::io::Errno::ISDIR) } else { access(&file, Access::EXEC_OK) };
        runs.map_err(|cause| Failure::cannot_run(program.name.as_ref(), &io::Error::from(cause)))?;
        match interpreter(&file).filter(|interpreter| interpreter.is_absolute() && !interpreter.exists()) {
            Some(missing) => {
                Err(format!("cannot run {}: its interpreter {missing:?} is missing", file.display()).into())
            }
            None => Ok(()),
        }
    }

    pub fn has_hosts(&self) -> bool {
        self.hosts.is_some()
    }

    /// Each host and its number of ranks. They fill the slots, and further ranks go round again. With no hint they are
    /// all on this host.
    pub fn hosts(&self) -> Vec<(String, usize)> {
        let list = self.hosts.clone().unwrap_or_else(HostList::this_host);
        let slots = |host: &hosts::Host| host.slots.unwrap_or(1);
        let total: usize = list.hosts().iter().map(slots).sum();
        let (rounds, mut rest) = (self.program.ranks / total, self.program.ranks % total);
        let share = |host: &hosts::Host| {
            let more = slots(host).min(rest);
            rest -= more;
            (hosts::as_others_know_it(&host.name).into_owned(), rounds * slots(host) + more)
        };
        list.hosts().iter().map(share).filter(|&(_, ranks)| ranks > 0).collect()
    }
}

/// What the first line of a script names.
fn interpreter(file: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    File::open(file).ok()?.take(256).read_to_end(&mut start).ok()?;
    let name = start.strip_prefix(b"#!")?.trim_ascii_start().split(|byte| b" \t\n".contains(byte)).next()?;
    Some(OsStr::from_bytes(name).into())
}

/// The hints in a file, as a `KEY=VALUE` on each line.
fn read(path: &Path) -> Result<Vec<(String, String)>> {
    let hint = |(number, line)| {
        let (key, value) =
            assignment(line).map_err(|cause| cause.within(format!("{}, line {number}", path.display())))?;
        Ok((key.to_ascii_lowercase(), value.into()))
    };
    text_file::lines(&text_file::read(path)?).map(hint).collect()
}

fn assignment(line: &str) -> Result<(&str, &str)> {
    let parts = line.split_once('=').map(|(name, value)| (name.trim(), value)).filter(|(name, _)| !name.is_empty());
    Ok(parts.ok_or_else(|| format!("{line:?} must be NAME=VALUE"))?)
}
