//! `volley run`: `mpiexec`, with each program's MPI library replaced by Volley's.

use std::ffi::{OsStr, OsString};

use super::elf_file;
use super::environment::{self, Environment};
use super::loader::Search;
use super::program::Needs;
use super::wrong_library;
use crate::libraries::{LIBRARIES, Library};
use crate::mpiexec::Program;
use crate::{Result, mpiexec};

pub fn run(arguments: Vec<OsString>) -> Result<()> {
    let mut environment = Environment::default();
    mpiexec::run(arguments, |program| prepare(&mut environment, program, None))
}

/// Treats the programs of a spawned job as `volley run` does if their parent's library was put in another's place, and
/// otherwise as `mpiexec` does.
pub fn prepare_spawned() -> impl FnMut(&mut Program) -> Result<()> {
    let (mut environment, mut check) = (Environment::default(), wrong_library::before_start());
    move |program| match environment::preloaded(program) {
        None if !environment::is_audited(program) => check(program),
        preloaded => prepare(&mut environment, program, preloaded),
    }
}

/// `inherited` is preloaded in a program that names no library, where the user has named none either.
fn prepare(environment: &mut Environment, program: &mut Program, inherited: Option<&'static Library>) -> Result<()> {
    let named = program.library.as_deref().map(library_called).transpose()?;
    environment::forget_earlier_choice(program);
    let file = program.file()?;
    // A static program that is given a library is taken for a wrapper.
    let is_wrapper = named.or(inherited).is_some() && elf_file::interpreter(&file).is_none();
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
    }
}

fn library_called(name: &OsStr) -> Result<&'static Library> {
    let names = LIBRARIES.map(|library| library.soname).join(", ");
    let found = LIBRARIES.iter().find(|library| name == library.soname);
    Ok(found.ok_or_else(|| format!("--library is {name:?}, but must be one of {names}"))?)
}
