//! The command line of `mpiexec`. It takes the spellings of both Hydra and Open MPI, with one dash or two.

mod config_file;
mod finish;
mod foreign;
mod parameters;
mod parser;
mod variables;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::Program;
use super::input::Readers;
use super::layout::Layout;
use super::output::Routing;
use super::placement::{Machine, Placement};
use crate::Result;
pub use parameters::is_consumed;
use parser::Parser;
pub use variables::errhandler_setting;

pub const HELP: &str = include_str!("help.txt");

pub enum Request {
    Help,
    Version,
    Launch(Box<Options>),
}

#[derive(Default)]
pub struct Options {
    pub programs: Vec<Program>,
    /// `None` if all ranks run on this machine.
    pub layout: Option<Layout>,
    /// `None` if no option asks for one.
    pub placement: Option<(Placement, Machine)>,
    pub report_bindings: bool,
    pub report_hosts: bool,
    pub pid_file: Option<PathBuf>,
    pub timeout: Option<Duration>,
    pub kill_after: Option<Duration>,
    pub universe_size: Option<usize>,
    pub readers: Readers,
    pub routing: Routing,
    pub remote: Remote,
}

/// What matters only to a job with other hosts.
#[derive(Clone, Default)]
pub struct Remote {
    /// The program that stands in for `ssh`.
    pub shell: Option<OsString>,
    /// Options that only Hydra can follow, with their values.
    pub for_hydra: Vec<Vec<OsString>>,
    /// Options that only Open MPI's launchers can follow.
    pub for_open_mpi: Vec<Vec<OsString>>,
    /// The MCA parameters that Volley has no use for, as flag, name and value.
    pub parameters: Vec<[OsString; 3]>,
    /// The variables that `-x` names without a value.
    pub exported: Vec<OsString>,
    /// The options of placement and output, which each rank applies on its own host.
    pub for_ranks: Vec<OsString>,
}

impl Options {
    pub fn size(&self) -> usize {
        self.programs.iter().map(|program| program.ranks).sum()
    }

    pub fn tolerates_failures(&self) -> bool {
        self.programs.iter().any(Program::tolerates_failures)
    }

    /// The index of a rank's program.
    pub fn appnum(&self, rank: usize) -> usize {
        let mut ranks_so_far = 0;
        let earlier = self.programs.iter().take_while(|program| {
            ranks_so_far += program.ranks;
            ranks_so_far <= rank
        });
        earlier.count()
    }
}

/// Reads a user's command line, and what the environment adds to it.
pub fn parse(arguments: Vec<OsString>) -> Result<Request> {
    let mut parser = Parser::new(arguments);
    parser.read_time_limit()?;
    if let Some(request) = parser.read()? {
        return Ok(request);
    }
    parser.read_environment()?;
    Ok(Request::Launch(Box::new(parser.finish()?)))
}

/// Reads the line that `mpiexec` has written for the ranks on other hosts. Every program there has its count.
pub fn parse_for_rank(arguments: Vec<OsString>) -> Result<Options> {
    let mut parser = Parser::new(arguments);
    parser.read()?;
    parser.finish_for_rank()
}
