//! What a program needs of MPI, read from its ELF files and those of its libraries. The program is never run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::elf_file::ElfFile;
use super::loader::{Dependency, Search};
use crate::Result;
use crate::libraries::{LIBRARIES, Library, OPEN_MPI, open_mpi_fortran};

/// How the names of MPI libraries start, and those of some of their bindings. A wheel adds a dash and a hash.
pub const MPI_NAMES: [&str; 6] = ["libmpi.", "libmpi_", "libmpi-", "libmpich.", "libmpich_", "libmpich-"];
/// How the names of the language bindings that a program keeps start. They import every function, used or not.
const BINDINGS: [&str; 5] = ["libmpifort", "libmpichfort", "libmpicxx", "libmpichcxx", "libmpi_cxx"];
/// How the names of the sanitizers' libraries start. They refuse to run behind another library.
const SANITIZERS: [&str; 5] = ["libasan.", "libhwasan.", "liblsan.", "libtsan.", "libclang_rt."];

#[derive(Default)]
pub struct Needs {
    /// All of one ABI.
    pub libraries: Vec<&'static Library>,
    /// Whether it has one of Open MPI's Fortran libraries too.
    pub open_mpi_fortran: bool,
    /// The profilers and sanitizers that come before the MPI library, and must stay there.
    pub in_front: Vec<PathBuf>,
    /// What the program and its own libraries import, and do not define among themselves.
    pub imported: BTreeSet<String>,
    /// The bytes of static TLS that its libraries need.
    pub static_tls: u64,
}

impl Needs {
    /// Fails for a program that cannot run on Volley.
    pub fn of(program: &Path, search: &Search) -> Result<Needs> {
        let refuse = |why: &str| Err(format!("{} {why}: rebuild it with Volley's wrappers", program.display()).into());
        let Some(mut symbols) = ElfFile::read(program)? else { return Ok(Needs::default()) };
        if symbols.is_static || symbols.contains_mpi {
            return refuse("is statically linked, so its MPI library cannot be replaced");
        }
        let dependencies = search.dependencies(program)?;
        if dependencies.is_empty() {
            return refuse("cannot be loaded on this machine");
        }

        let mut needs = Needs::default();
        for Dependency { name, path } in dependencies {
            let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
            if let Some(library) = Library::of_file(name.as_bytes()) {
                needs.libraries.push(library);
            } else if open_mpi_fortran(name.as_bytes()).is_some() {
                needs.open_mpi_fortran = true;
            } else if let Some(other) = path.as_deref().map(ElfFile::read).transpose()?.flatten() {
                if starts(&MPI_NAMES) && other.defined.contains("PMPI_Init") {
                    return refuse(&format!("needs {name}, an ABI that Volley lacks"));
                }
                // Open MPI's Fortran calls do not go through C's names, so its profilers replace Fortran's.
                let wraps_fortran =
                    !needs.open_mpi_fortran && other.imported.iter().any(|name| name.starts_with("pmpi_"));
                let is_profiler =
                    !starts(&BINDINGS) && (wraps_fortran || other.defined.iter().any(|name| is_c_function(name)));
                if needs.libraries.is_empty() && (is_profiler || starts(&SANITIZERS)) {
                    needs.in_front.extend(path);
                }
                needs.static_tls = needs.static_tls.saturating_add(other.static_tls);
                symbols.imported.extend(other.imported.into_iter().filter(|_| !starts(&BINDINGS)));
                symbols.defined.extend(other.defined.into_iter().filter(|name| !name.starts_with("mpi_")));
            } else if starts(&MPI_NAMES) && !starts(&BINDINGS) {
                return refuse(&format!("needs {name}, an ABI that Volley lacks"));
            }
        }

        // Where Open MPI is not installed, the loader does not get as far as its C library.
        if needs.open_mpi_fortran && !needs.libraries.contains(&OPEN_MPI) {
            needs.libraries.push(OPEN_MPI);
        }
        if let Some([first, other]) = needs.libraries.array_windows().find(|[a, b]| a.abi != b.abi) {
            return refuse(&format!("needs both {} and {}, whose ABIs differ", first.soname, other.soname));
        }
        let mut names = symbols.imported.iter().chain(&symbols.defined);
        if needs.libraries.contains(&&LIBRARIES[0]) && names.any(|name| name == "ompi_mpi_comm_world") {
            return refuse("was built for Open MPI 1.10, an ABI that Volley lacks");
        }
        Ok(Needs { imported: &symbols.imported - &symbols.defined, ..needs })
    }
}

/// True of `MPI_Send`, and not of Fortran's `MPI_SEND` or of a variable such as `MPI_F_STATUS_IGNORE`.
fn is_c_function(name: &str) -> bool {
    name.starts_with("MPI_") && name.bytes().any(|byte| byte.is_ascii_lowercase())
}
