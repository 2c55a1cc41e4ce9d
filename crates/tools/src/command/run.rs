//! `volley run`: `mpiexec`, with each program's MPI library replaced by Volley's. As a task of another launcher, it
//! starts no job and only replaces the library.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::elf_file;
use super::environment::{self, Environment};
use super::loader::Search;
use super::program::Needs;
use super::wrong_library;
use crate::libraries::{LIBRARIES, Library};
use crate::mpiexec::{self, Program};
use crate::{Failure, Result, task};

pub fn run(arguments: Vec<OsString>) -> Result<()> {
    let mut environment = Environment::default();
    match lone_program(&arguments).filter(|_| task::evidence().is_some()) {
        Some(program) => Err(execute(program, environment)?),
        None => mpiexec::run(arguments, |program| prepare(program, &mut environment, None)),
    }
}

/// The program of a line that has no option of `mpiexec`.
fn lone_program(mut words: &[OsString]) -> Option<Program> {
    let mut program = Program::default();
    loop {
        let (word, rest) = words.split_first()?;
        words = rest;
        match word.as_bytes().strip_prefix(b"--").or_else(|| word.as_bytes().strip_prefix(b"-")) {
            Some(b"") => {}
            Some(b"library") => program.library = Some(words.split_off_first()?.clone()),
            Some(option) => program.library = Some(OsStr::from_bytes(option.strip_prefix(b"library=")?).into()),
            None => {
                (program.name, program.arguments) = (word.clone(), words.into());
                return words.iter().all(|word| word != ":").then_some(program);
            }
        }
    }
}

/// Becomes the program, as a rank of the job that another launcher has started this process in.
fn execute(mut program: Program, mut environment: Environment) -> Result<Failure> {
    prepare(&mut program, &mut environment, None)?;
    wrong_library::stop_mpich_too(&mut program);
    environment.keep_across_exec()?;
    let mut command = Command::new(program.file()?);
    command.arg0(&program.name).args(&program.arguments).envs(program.variables);
    Ok(Failure::cannot_run(program.name.as_ref(), &command.exec()))
}

/// Treats the programs of a spawned job as `volley run` does if their parent's library was put in another's place, and
/// otherwise as `mpiexec` does.
pub fn prepare_spawned() -> impl FnMut(&mut Program) -> Result<()> {
    let mut environment = Environment::default();
    move |program| match environment::preloaded(program) {
        None if !environment::is_audited(program) => prepare_plain(program, &mut environment),
        preloaded => prepare(program, &mut environment, preloaded),
    }
}

/// `mpiexec` leaves each program its own library.
pub fn mpiexec(arguments: Vec<OsString>) -> Result<()> {
    let mut environment = Environment::default();
    mpiexec::run(arguments, |program| prepare_plain(program, &mut environment))
}

fn prepare_plain(program: &mut Program, environment: &mut Environment) -> Result<()> {
    wrong_library::before_start(program)?;
    environment.watch_heap(program)
}

/// `inherited` is preloaded in a program that names no library, where the user has named none either.
fn prepare(program: &mut Program, environment: &mut Environment, inherited: Option<&'static Library>) -> Result<()> {
    let named = program.library.as_deref().map(library_called).transpose()?;
    environment::forget_earlier_choice(program);
    let file = program.file()?;
    // A static program is taken for a wrapper if it has no MPI in it, or is given a library.
    let is_wrapper = elf_file::interpreter(&file).is_none()
        && (named.or(inherited).is_some() || elf_file::is_static_without_mpi(&file));
    let needs = if is_wrapper { Needs::default() } else { Needs::of(&file, &Search::of(program))? };
    match (needs.libraries.first(), named) {
        (Some(needed), Some(named)) if needed.abi != named.abi => {
            let (name, named, needed) = (program.name.display(), named.soname, needed.soname);
            Err(format!("--library is {named}, but {name} needs {needed}, whose ABI differs").into())
        }
        (Some(_), _) => environment.preload(program, &needs),
        (None, named) => {
            wrong_library::stop_open_mpi(program);
            match named.or(inherited) {
                Some(named) => environment.preload_everywhere(program, named),
                None => environment.audit(program, &needs),
            }
        }
    }?;
    environment.watch_heap(program)
}

fn library_called(name: &OsStr) -> Result<&'static Library> {
    let names = LIBRARIES.map(|library| library.soname).join(", ");
    let found = LIBRARIES.iter().find(|library| name == library.soname);
    Ok(found.ok_or_else(|| format!("--library is {name:?}, but must be one of {names}"))?)
}
