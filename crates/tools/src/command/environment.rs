//! The variables by which the loader of a rank takes Volley's library in place of another.
//!
//! A preload costs nothing, but needs the ABI beforehand and is wrong for a child that has another. The audit module
//! chooses as each library is loaded, but glibc serves an audited process less well, as `auditing` explains.

use std::ffi::{CStr, OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};

use super::program::Needs;
use crate::libraries::{AUDIT_MODULE, Library, OPEN_MPI, OPEN_MPI_FORTRAN, RANKS_ONLY, open_mpi_fortran};
use crate::mpiexec::Program;
use crate::{Result, paths};

/// Built from `crates/audit/children.c`. As it loads, each variable with this prefix replaces the one without.
const CHILDREN_MODULE: &str = "volley/children.so";
const CHILD_PREFIX: &str = "_VOLLEY_CHILD_";
/// That module also loads the library that this variable names, without making its names global.
const FOR_PLUGINS: &str = "_VOLLEY_FOR_PLUGINS";
/// Built from `crates/audit/blocks.c`. It tells the checker the bounds of heap blocks.
const BLOCKS_MODULE: &str = "volley/blocks.so";
/// Hides from valgrind a fault that glibc has only in an audited process.
const SUPPRESSIONS: &str = "volley/valgrind.supp";
/// Static TLS for the libraries of programs that a script starts, in bytes. It is enough for jemalloc.
const SPARE_STATIC_TLS: u64 = 4096;
/// Shell scripts use the descriptors below this.
const LOWEST_DESCRIPTOR: i32 = 10;

/// It must last as long as the job.
#[derive(Default)]
pub struct Environment {
    open_folders: Vec<(PathBuf, OwnedFd)>,
}

impl Environment {
    /// For a program that names its MPI library. What it executes before `MPI_Init` may become the rank, and is
    /// audited instead.
    pub fn preload(&mut self, program: &mut Program, needs: &Needs) -> Result<()> {
        // A profiler that the user preloads stays in front.
        let users = program.variable("LD_PRELOAD").unwrap_or_default();
        let mut preloads = vec![users.clone()];
        for path in &needs.in_front {
            preloads
                .push(self.folder(path.parent().unwrap_or(path))?.join(path.file_name().unwrap_or_default()).into());
        }
        let sonames = needs.libraries.iter().map(|library| library.soname);
        let fortran = OPEN_MPI_FORTRAN.into_iter().filter(|_| needs.open_mpi_fortran);
        for name in sonames.chain(fortran).chain([CHILDREN_MODULE]) {
            preloads.push(self.ours(name)?);
        }
        if let Some(name) = fortran_beside(needs.libraries[0]).last() {
            set(program, FOR_PLUGINS, self.ours(name)?);
        }
        for (name, value) in self.auditing(program, needs)?.into_iter().chain([("LD_PRELOAD", users)]) {
            set(program, &format!("{CHILD_PREFIX}{name}"), value);
        }
        set(program, "LD_PRELOAD", list(preloads));
        set(program, RANKS_ONLY, "1".into());
        Ok(())
    }

    /// For a script or an interpreter, and all that it starts.
    pub fn audit(&mut self, program: &mut Program, needs: &Needs) -> Result<()> {
        self.auditing(program, needs)?.into_iter().for_each(|(name, value)| set(program, name, value));
        Ok(())
    }

    /// For a script or an interpreter whose library the user has named, and all that it starts.
    pub fn preload_everywhere(&mut self, program: &mut Program, library: &Library) -> Result<()> {
        let mut preloads = vec![program.variable("LD_PRELOAD").unwrap_or_default()];
        for name in [library.soname].into_iter().chain(fortran_beside(library)) {
            preloads.push(self.ours(name)?);
        }
        set(program, "LD_PRELOAD", list(preloads));
        let_sanitizer_come_later(program);
        Ok(())
    }

    /// For a program that the checker will see. It comes after all other preloads.
    pub fn watch_heap(&mut self, program: &mut Program) -> Result<()> {
        let preloads = program.variable("LD_PRELOAD").unwrap_or_default();
        if program.is_on("VOLLEY_VERIFY") && !preloads.to_string_lossy().contains(BLOCKS_MODULE) {
            set(program, "LD_PRELOAD", list([preloads, self.ours(BLOCKS_MODULE)?]));
            let_sanitizer_come_later(program);
        }
        Ok(())
    }

    /// For when this process is to become the program.
    pub fn keep_across_exec(&self) -> io::Result<()> {
        Ok(self.open_folders.iter().try_for_each(|(_, file)| fcntl_setfd(file, FdFlags::empty()))?)
    }

    fn auditing(&mut self, program: &Program, needs: &Needs) -> Result<Vec<(&'static str, OsString)>> {
        let users = |name| program.variable(name).unwrap_or_default();
        // With an audit module, glibc sizes the static TLS before it has seen the program's libraries, so they must fit
        // in its reserve. Since 2.32 that can be enlarged. A value of the user's comes later, and wins.
        let reserve = format!("glibc.rtld.optional_static_tls={}", needs.static_tls.saturating_add(SPARE_STATIC_TLS));
        let mut variables = vec![
            ("LD_AUDIT", list([self.ours(AUDIT_MODULE)?, users("LD_AUDIT")])),
            ("GLIBC_TUNABLES", list([reserve.into(), users("GLIBC_TUNABLES")])),
        ];
        let mut valgrind = OsString::from("--suppressions=");
        valgrind.extend([&*self.ours(SUPPRESSIONS)?, " ".as_ref(), &users("VALGRIND_OPTS")]);
        variables.push(("VALGRIND_OPTS", valgrind));
        // Before 2.35, each call that is bound lazily in an audited process goes through the loader, every time.
        // That is slow, and on aarch64 it loses a register.
        if glibc_version() < [2, 35] && program.variable("LD_BIND_NOW").is_none() {
            variables.push(("LD_BIND_NOW", "1".into()));
        }
        Ok(variables)
    }

    fn ours(&mut self, name: &str) -> Result<OsString> {
        paths::library(name)?;
        Ok(self.folder(&paths::prefix()?.join("lib"))?.join(name).into())
    }

    /// A name for the folder that the loader's lists can hold. They are split at spaces and colons, and `$` starts a
    /// variable. An open folder has a name with none of those.
    fn folder(&mut self, path: &Path) -> Result<PathBuf> {
        if !path.as_os_str().as_bytes().iter().any(|byte| b" :;$".contains(byte)) {
            return Ok(path.into());
        }
        let known = self.open_folders.iter().position(|(open, _)| open == path);
        let (_, file) = match known {
            Some(at) => &self.open_folders[at],
            None => {
                let file = fcntl_dupfd_cloexec(File::open(path)?, LOWEST_DESCRIPTOR).map_err(io::Error::from)?;
                self.open_folders.push_mut((path.into(), file))
            }
        };
        Ok(format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into())
    }
}

/// AddressSanitizer wants to come first, lest another library take the calls of `malloc`. It gets them all the same.
fn let_sanitizer_come_later(program: &mut Program) {
    let options = ["verify_asan_link_order=0".into(), program.variable("ASAN_OPTIONS").unwrap_or_default()];
    set(program, "ASAN_OPTIONS", list(options));
}

/// The MPI library that the program would inherit as a preload.
pub fn preloaded(program: &Program) -> Option<&'static Library> {
    program.variable("LD_PRELOAD")?.as_bytes().split(|byte| b": /".contains(byte)).find_map(Library::of_file)
}

/// Whether the program would inherit the audit module.
pub fn is_audited(program: &Program) -> bool {
    let modules = program.variable("LD_AUDIT").unwrap_or_default();
    modules.as_bytes().split(|&byte| byte == b':').any(|module| module.ends_with(AUDIT_MODULE.as_bytes()))
}

/// The Fortran libraries that this installation has in place of those that come with `library`.
fn fortran_beside(library: &Library) -> impl Iterator<Item = &'static str> {
    OPEN_MPI_FORTRAN.into_iter().filter(move |name| library == OPEN_MPI && paths::library(name).is_ok())
}

/// Takes out the MPI library that an enclosing job has chosen, which may be wrong for this one.
pub fn forget_earlier_choice(program: &mut Program) {
    if program.variable(RANKS_ONLY).is_some() {
        set(program, RANKS_ONLY, OsString::new());
    }
    let is_choice = |entry: &&[u8]| {
        let name = entry.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        Library::of_file(name).is_some() || open_mpi_fortran(name).is_some() || entry.ends_with(AUDIT_MODULE.as_bytes())
    };
    for (name, separators) in [("LD_PRELOAD", &b": "[..]), ("LD_AUDIT", b":")] {
        let value = program.variable(name).unwrap_or_default();
        let (chosen, others): (Vec<_>, Vec<_>) =
            value.as_bytes().split(|it| separators.contains(it)).partition(is_choice);
        if !chosen.is_empty() {
            set(program, name, list(others.into_iter().map(|entry| OsStr::from_bytes(entry).into())));
        }
    }
}

fn set(program: &mut Program, name: &str, value: OsString) {
    program.variables.push((name.into(), value));
}

fn list(entries: impl IntoIterator<Item = OsString>) -> OsString {
    entries.into_iter().filter(|entry| !entry.is_empty()).collect::<Vec<_>>().join(OsStr::new(":"))
}

#[allow(unsafe_code, reason = "only the C library knows its version")]
fn glibc_version() -> [u32; 2] {
    // SAFETY: the function has no conditions, and returns a constant string.
    let text = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
    let mut numbers = text.split('.').map(|number| number.parse().unwrap_or(0));
    [(); 2].map(|()| numbers.next().unwrap_or(0))
}
