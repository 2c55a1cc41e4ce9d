//! One rank of a job that another launcher has spawned, until it runs the user's program. What it is to run comes in
//! arguments that hold only letters, digits and %, so launchers pass them on unchanged.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use percent_encoding::{NON_ALPHANUMERIC, percent_decode, percent_encode};
use rustix::process::Signal;

use crate::messages::Value;
use crate::mpiexec::{Program, hosts, sys};
use crate::{Failure, Result};

/// The first argument with which the launcher starts this program.
pub const AS_CHILD: &str = "as-child";
/// A value of PMI-1 has at most 1,024 bytes.
const LONGEST_ARGUMENT: usize = 1000;

/// The folder, the file and its `argv`; and the variables to set.
type Order = (Vec<OsString>, Vec<(OsString, OsString)>);

pub fn arguments(program: &Program) -> Result<Vec<String>> {
    program.refuse_open_folders()?;
    let folder = program.folder.as_deref().unwrap_or(Path::new(".")).canonicalize()?;
    let words = [folder.into(), program.file()?.into(), program.name.clone()].into_iter();
    let order: Order = (words.chain(program.arguments.iter().cloned()).collect(), program.variables.clone());
    let text = percent_encode(&order.encode(), NON_ALPHANUMERIC).to_string();
    let pieces = text.as_bytes().chunks(LONGEST_ARGUMENT).map(|piece| String::from_utf8_lossy(piece).into_owned());
    Ok([AS_CHILD.into()].into_iter().chain(pieces).collect())
}

pub fn run_child(arguments: &[OsString]) -> Result<()> {
    let text = Vec::from_iter(arguments.iter().flat_map(|argument| argument.as_bytes()).copied());
    let (words, variables) = Order::decode(&Vec::from_iter(percent_decode(&text))).unwrap_or_default();
    let [folder, file, name, arguments @ ..] = &words[..] else {
        return Err("only Volley's library may give this command".to_string().into());
    };
    let program = Program { variables, ..Program::default() };
    if program.tolerates_failures() && env::var_os("PMI_SPAWNED").is_some() {
        // Hydra sends it whenever another process goes, which may be before this one has called `MPI_Init`.
        sys::ignore(Signal::USR1);
    }
    let mut command = Command::new(file);
    command.arg0(name).args(arguments).envs(program.variables).stdin(Stdio::null());
    // Where a host lacks the folder, the rank stays where its launcher has put it.
    if env::set_current_dir(folder).is_ok() {
        command.env("PWD", folder);
    }
    Err(Failure::cannot_run(&PathBuf::from(file), &command.exec()).within(hosts::this_name()))
}
