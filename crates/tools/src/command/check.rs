//! `volley check`: the MPI functions that a program imports and Volley does not implement. It fails if there are any.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path};

use super::elf_file::ElfFile;
use super::loader::Search;
use super::program::Needs;
use crate::libraries::Library;
use crate::{Failure, Result, paths, say};

pub fn run(name: &OsStr) -> Result<()> {
    let is_bare = !name.as_bytes().contains(&b'/') && !Path::new(name).is_file();
    let file = path::absolute(paths::find_on_path(name).filter(|_| is_bare).unwrap_or(name.into()))?;
    let needs = Needs::of(&file, &Search::here())?;
    let name = name.display();
    let Some(&&Library { soname: library, abi }) = needs.libraries.first() else {
        return Err(format!("{name} names no MPI library; if it loads one later, check the module that does").into());
    };
    let exported = ElfFile::read(&paths::library(library)?)?.unwrap_or_default().defined;

    let is_c = |symbol: &str| ["MPI_", "MPIX_", "PMPI_", "PMPIX_"].iter().any(|start| symbol.starts_with(start));
    let is_fortran = |symbol: &str| symbol.trim_start_matches('p').starts_with("mpi_") && symbol.ends_with('_');
    let calls: Vec<_> = needs.imported.iter().filter(|symbol| is_c(symbol) || is_fortran(symbol)).collect();
    let lacking = calls.iter().filter(|symbol| is_c(symbol) && !exported.contains(**symbol));
    let lacking: Vec<&str> = lacking.map(|symbol| symbol.as_str()).collect();

    let imports = format!("{name} imports {} MPI functions from {library} ({abi} ABI)", calls.len());
    if lacking.is_empty() {
        return say(format!("{imports}, and Volley implements them all."));
    }
    say(lacking.join("\n"))?;
    let message = format!("{imports}, and Volley lacks these {}. It runs unless it calls one.", lacking.len());
    Err(Failure { message, status: 1 })
}
