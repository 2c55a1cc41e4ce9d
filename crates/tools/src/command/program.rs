//! What a program needs of MPI, read from its ELF files and those of its libraries. The program is never run.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use elf::ElfStream;
use elf::abi::PT_DYNAMIC;
use elf::endian::AnyEndian;

use super::warn;
use crate::{Failure, Result, paths};

/// The libraries that Volley stands in for, and the ABI of each.
pub const LIBRARIES: [(&str, &str); 4] = [
    ("libmpi.so.12", "MPICH"),
    ("libmpich.so.12", "MPICH"),
    ("libmpi.so.40", "Open MPI"),
    ("libmpi_abi.so.1", "MPI-5 standard"),
];

/// How the names of Open MPI's Fortran libraries start. They read the private fields of its objects.
const OPEN_MPI_FORTRAN: [&str; 2] = ["libmpi_mpifh", "libmpi_usempi"];
/// How the names of the other language bindings start. They import every function, used or not.
const BINDINGS: [&str; 5] = ["libmpifort", "libmpichfort", "libmpicxx", "libmpichcxx", "libmpi_cxx"];

/// The dynamic symbols of one file whose names have to do with MPI.
#[derive(Default)]
pub struct Symbols {
    pub imported: BTreeSet<String>,
    pub defined: BTreeSet<String>,
    is_static: bool,
    /// An MPI library is linked into the file.
    contains_mpi: bool,
}

impl Symbols {
    /// A file that is no ELF file, such as a script, has none.
    pub fn read(path: &Path) -> Result<Option<Symbols>> {
        let file = File::open(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
        let Ok(mut elf) = ElfStream::<AnyEndian, _>::open_stream(file) else { return Ok(None) };
        let damaged = |cause| Failure::from(format!("{} is damaged: {cause}", path.display()));
        let is_static = !elf.segments().iter().any(|segment| segment.p_type == PT_DYNAMIC);
        let mut symbols = Symbols { is_static, ..Symbols::default() };
        if let Some((table, names)) = elf.dynamic_symbol_table().map_err(damaged)? {
            for symbol in table.iter() {
                let name = names.get(symbol.st_name as usize).map_err(damaged)?;
                if ["mpi", "pmpi", "ompi_"].iter().any(|start| name.to_ascii_lowercase().starts_with(start)) {
                    if symbol.is_undefined() { &mut symbols.imported } else { &mut symbols.defined }
                        .insert(name.into());
                }
            }
        }
        if let Some((table, names)) = elf.symbol_table().map_err(damaged)? {
            let mut defined = table.iter().filter(|symbol| !symbol.is_undefined());
            symbols.contains_mpi = defined.any(|symbol| matches!(names.get(symbol.st_name as usize), Ok("PMPI_Init")));
        }
        Ok(Some(symbols))
    }
}

#[derive(Default)]
pub struct Needs {
    /// Entries of [`LIBRARIES`], all of one ABI.
    pub libraries: Vec<(&'static str, &'static str)>,
    /// What the program and its own libraries import, and do not define among themselves.
    pub imported: BTreeSet<String>,
}

impl Needs {
    /// Fails for a program that cannot run on Volley.
    pub fn of(program: &Path) -> Result<Needs> {
        let refuse = |why: &str| Err(format!("{} {why}: rebuild it with Volley's wrappers", program.display()).into());
        let Some(mut symbols) = Symbols::read(program)? else { return Ok(Needs::default()) };
        let calls_fortran = symbols.imported.iter().any(|name| name.starts_with("mpi_"));
        let dependencies = if symbols.is_static { Vec::new() } else { dependencies(program)? };
        if symbols.is_static || symbols.contains_mpi {
            return refuse("is statically linked, so its MPI library cannot be replaced");
        }
        if dependencies.is_empty() {
            return refuse("cannot be loaded on this machine, so ldd lists no libraries for it");
        }

        let (mut libraries, mut open_mpi_fortran) = (Vec::new(), None);
        for (name, path) in dependencies {
            let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
            if let Some(library) = LIBRARIES.into_iter().find(|(ours, _)| *ours == name) {
                libraries.push(library);
            } else if starts(&OPEN_MPI_FORTRAN) {
                open_mpi_fortran = Some(name);
            } else if starts(&["libmpi.so", "libmpich.so", "libmpi_", "libmpich_"]) && !starts(&BINDINGS) {
                return refuse(&format!("needs {name}, an ABI that Volley lacks"));
            } else if let Some(other) = path.as_deref().map(Symbols::read).transpose()?.flatten() {
                symbols.imported.extend(other.imported.into_iter().filter(|_| !starts(&BINDINGS)));
                symbols.defined.extend(other.defined.into_iter().filter(|name| !name.starts_with("mpi_")));
            }
        }

        if let Some((first, other)) = libraries.iter().zip(libraries.iter().skip(1)).find(|(a, b)| a.1 != b.1) {
            return refuse(&format!("needs both {} and {}, whose ABIs differ", first.0, other.0));
        }
        let mut names = symbols.imported.iter().chain(&symbols.defined);
        if libraries.contains(&LIBRARIES[0]) && names.any(|name| name == "ompi_mpi_comm_world") {
            return refuse("was built for Open MPI 1.10, an ABI that Volley lacks");
        }
        if let Some(name) = open_mpi_fortran {
            if calls_fortran || symbols.imported.iter().any(|name| name.starts_with("mpi_init_")) {
                return refuse(&format!("uses Open MPI's Fortran library ({name}), which works only on Open MPI"));
            }
            warn(&format!("{} loads {name}; calls from Fortran through it do not work on Volley", program.display()));
        }
        Ok(Needs { libraries, imported: &symbols.imported - &symbols.defined })
    }
}

/// The path of one of this installation's libraries.
pub fn our_library(name: &str) -> Result<PathBuf> {
    let path = paths::prefix()?.join("lib").join(name);
    if path.is_file() { Ok(path) } else { Err(format!("this installation lacks {}", path.display()).into()) }
}

/// Each library that loading `program` brings in, and its file unless that is missing. The system's loader knows best.
fn dependencies(program: &Path) -> Result<Vec<(String, Option<PathBuf>)>> {
    let listed = Command::new("ldd").arg(program).env("LC_ALL", "C").env_remove("LD_PRELOAD").output();
    let listed = listed.map_err(|cause| Failure::cannot_run(Path::new("ldd"), &cause))?;
    let entry = |line: &[u8]| {
        let line = line.strip_prefix(b"\t")?;
        let line = line.strip_suffix(b" => not found").unwrap_or(line);
        let line = &line[..line.windows(4).rposition(|text| text == b" (0x").unwrap_or(line.len())];
        let arrow = line.windows(4).position(|text| text == b" => ");
        let name = Path::new(OsStr::from_bytes(&line[..arrow.unwrap_or(line.len())])).file_name()?;
        let path = Path::new(OsStr::from_bytes(&line[arrow.map_or(0, |at| at + 4)..]));
        let path = path.as_os_str().as_bytes().contains(&b'/').then(|| path.to_path_buf());
        Some((name.to_string_lossy().into_owned(), path)).filter(|(name, _)| name.contains(".so"))
    };
    Ok(listed.stdout.split(|&byte| byte == b'\n').filter_map(entry).collect())
}
