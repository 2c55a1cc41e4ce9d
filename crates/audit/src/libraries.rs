//! The libraries that Volley stands in for, and the names by which `volley run` sets up the audit module. The tools
//! share this file.

#[derive(Clone, Copy, PartialEq)]
pub struct Library {
    pub soname: &'static str,
    pub abi: &'static str,
}

pub static LIBRARIES: [Library; 4] = [
    Library { soname: "libmpi.so.12", abi: "MPICH" },
    Library { soname: "libmpich.so.12", abi: "MPICH" },
    Library { soname: "libmpi.so.40", abi: "Open MPI" },
    Library { soname: "libmpi_abi.so.1", abi: "MPI-5 standard" },
];

#[allow(dead_code, reason = "only the tools ask for it")]
pub const OPEN_MPI: &Library = &LIBRARIES[2];
/// Open MPI's Fortran libraries, which work only on the C library that they came with. Each of Volley's needs the one
/// before it.
pub const OPEN_MPI_FORTRAN: [&str; 3] =
    ["libmpi_mpifh.so.40", "libmpi_usempi_ignore_tkr.so.40", "libmpi_usempif08.so.40"];

/// The audit module, below the folder of those libraries.
pub const AUDIT_MODULE: &str = "volley/audit.so";
/// A variable that, unless empty, has the module leave alone the programs that a rank starts after `MPI_Init`.
pub const RANKS_ONLY: &str = "_VOLLEY_RANKS_ONLY";

impl Library {
    /// The library of a file with this name: its soname, or a longer version such as `libmpi.so.40.30.4`.
    pub fn of_file(name: &[u8]) -> Option<&'static Library> {
        LIBRARIES.iter().find(|library| is_version_of(library.soname, name))
    }
}

/// The soname of the file with this name, if it is one of Open MPI's Fortran libraries.
pub fn open_mpi_fortran(name: &[u8]) -> Option<&'static str> {
    OPEN_MPI_FORTRAN.into_iter().find(|soname| is_version_of(soname, name))
}

fn is_version_of(soname: &str, name: &[u8]) -> bool {
    matches!(name.strip_prefix(soname.as_bytes()), Some([] | [b'.', ..]))
}
