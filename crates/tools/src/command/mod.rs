//! The `volley` command, and its subcommands.

mod check;
mod elf_file;
mod environment;
mod info;
mod loader;
mod plans;
mod program;
mod report;
mod run;
mod status;
pub mod wrong_library;

use std::ffi::OsString;
use std::io::{self, Write};

pub use run::{mpiexec, prepare_spawned};

use crate::{Result, VERSION, say};

const HELP: &str = "\
Usage: volley COMMAND
  run [OPTION...] PROGRAM [ARGUMENT...]
                  Runs on Volley a program or a script that was made for another MPI library. The options are
                  mpiexec's, and --library NAME, which preloads that library in all that a script starts.
                  With no other option, it can also be what another launcher starts: srun volley run PROGRAM.
  check PROGRAM   Lists the MPI functions that a program imports and Volley does not implement.
  status [--watch | --pids] [PID...]
                  Shows where the ranks of your running jobs spend a second and what they wait for, or of those that a
                  launcher or rank PID belongs to. --watch repeats that. --pids lists each rank's process instead.
  report [--json | --html | --trace] [-o FILE] PROFILE...
                  Prints the summary of a profile that run --profile has written, or of the parts of one. It can also
                  give JSON, a page for a browser, or the timeline for Perfetto.
  info            Prints the version, the transports and launchers found, and every setting.
                  With --markdown, it prints the manual's page of settings.
  info --plan RANKS [NODES]
                  Prints the algorithm of each collective at each size, for so many ranks on one node or on NODES.";

pub fn run(mut arguments: Vec<OsString>) -> Result<()> {
    if arguments.is_empty() {
        return Err(format!("no command.\n{HELP}").into());
    }
    let command = arguments.remove(0);
    match (&*command.to_string_lossy(), &arguments[..]) {
        ("help" | "-h" | "--help", _) => say(HELP),
        (_, [flag]) if flag == "-h" || flag == "--help" => say(HELP),
        ("version" | "-V" | "--version", []) => say(format!("Volley {VERSION}")),
        ("run", _) => run::run(arguments),
        ("check", [program]) => check::run(program),
        ("report", _) => report::run(&arguments),
        ("status", _) => status::run(&arguments),
        ("info", []) => info::run(),
        ("info", [flag]) if flag == "--markdown" => say(info::markdown()),
        ("info", [flag, ranks, nodes @ ..]) if flag == "--plan" && nodes.len() < 2 => plans::run(ranks, nodes.first()),
        (command, _) => Err(format!("{command} with these arguments is no command.\n{HELP}").into()),
    }
}

fn warn(message: &str) {
    let _ = writeln!(io::stderr(), "volley: warning: {message}");
}
