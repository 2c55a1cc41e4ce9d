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

/// The audit module, below the folder of those libraries.
pub const AUDIT_MODULE: &str = "volley/audit.so";
/// A variable that, unless empty, has the module leave alone the programs that a rank starts after `MPI_Init`.
pub const RANKS_ONLY: &str = "_VOLLEY_RANKS_ONLY";

impl Library {
    /// The library of a file with this name: its soname, or a longer version such as `libmpi.so.40.30.4`.
    pub fn of_file(name: &[u8]) -> Option<&'static Library> {
        LIBRARIES.iter().find(|library| matches!(name.strip_prefix(library.soname.as_bytes()), Some([] | [b'.', ..])))
    }
}
