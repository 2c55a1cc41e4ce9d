//! `volley run`: `mpiexec`, with each program's MPI library replaced by a preload.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::program::{LIBRARIES, Needs, our_library};
use super::warn;
use crate::mpiexec::{self, Program};
use crate::{Result, paths};

pub fn run(mut arguments: Vec<OsString>) -> Result<()> {
    let chosen = match &arguments[..] {
        [flag, name, ..] if flag == "--library" => Some(library_called(name)?),
        _ => None,
    };
    arguments.drain(..2 * chosen.iter().len());

    // The loader splits its lists at spaces and colons. An open folder has a name with neither.
    let lib = paths::prefix()?.join("lib");
    let awkward = lib.as_os_str().as_bytes().iter().any(|byte| b" :;$".contains(byte));
    let open = awkward.then(|| File::open(&lib)).transpose()?;
    let by_number = |file: &File| PathBuf::from(format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()));
    let lib = open.as_ref().map_or(lib, by_number);

    mpiexec::run(arguments, |program| {
        let names = match chosen {
            Some(name) => vec![name],
            None => Needs::of(&program.file()?)?.libraries.into_iter().map(|(name, _)| name).collect(),
        };
        if names.is_empty() {
            let name = program.name.display();
            warn(&format!(
                "{name} names no MPI library, so Volley's are only put first in LD_LIBRARY_PATH; \
                 volley run --library NAME preloads one"
            ));
            extend(program, "LD_LIBRARY_PATH", |before| [Some(lib.clone().into()), before]);
        }
        for name in names {
            our_library(name)?;
            // A profiler that the user preloads stays in front.
            extend(program, "LD_PRELOAD", |before| [before, Some(lib.join(name).into())]);
        }
        Ok(())
    })
}

fn library_called(name: &OsStr) -> Result<&'static str> {
    let names = LIBRARIES.map(|(name, _)| name);
    let found = names.into_iter().find(|ours| name == *ours);
    Ok(found.ok_or_else(|| format!("--library is {name:?}, but must be one of {}", names.join(", ")))?)
}

/// Sets one of the loader's lists to the parts that `arrange` makes of its present value.
fn extend(program: &mut Program, list: &str, arrange: impl FnOnce(Option<OsString>) -> [Option<OsString>; 2]) {
    let parts: Vec<_> =
        arrange(program.variable(list).filter(|value| !value.is_empty())).into_iter().flatten().collect();
    program.variables.push((list.into(), parts.join(OsStr::new(":"))));
}
