//! Which MPI library the loader is looking for, judged by a name or a path that it is about to try.

use core::ffi::CStr;

use rustix::fd::AsFd;
use rustix::fs::{Access, CWD, Mode, OFlags, access, open, readlinkat_raw};
use rustix::path::DecInt;

use crate::libraries::{LIBRARIES, Library, open_mpi_fortran};
use crate::text::{PATH_MAX, Text};

/// The soname of the Fortran library that Volley has for this name, in `ours`, the folder of its libraries.
pub fn fortran_library(name: &CStr, ours: &[u8]) -> Option<&'static str> {
    // No other MPI has this one, but a program may have linked it in a prefix that has moved.
    if name == c"libvolleyfort.so.1" {
        return Some("libvolleyfort.so.1");
    }
    let (folder, file) = split(name.to_bytes());
    let soname = open_mpi_fortran(file).filter(|_| folder.is_empty() || exists(name))?;
    Text::new().set(&[ours, soname.as_bytes()]).is_some_and(exists).then_some(soname)
}

/// `None` leaves the search alone. `is_last_resort` says that it has come to the system's own folders, and `loaded` is
/// the library that the process already has.
pub fn library(name: &CStr, is_last_resort: bool, loaded: Option<&'static Library>) -> Option<&'static Library> {
    let (folder, file) = split(name.to_bytes());
    if let Some(library) = Library::of_file(file) {
        // A program that probes several paths should find only those that exist.
        return (folder.is_empty() || exists(name)).then_some(library);
    }

    // A name without a version, such as `libmpi.so`, does not tell the ABI. It means the library that is loaded, or
    // else the one that the search finds, or else the first of that name.
    let stem = |library: &Library| library.soname.rsplit_once('.').map(|(stem, _)| stem.as_bytes());
    let versions = LIBRARIES.iter().filter(|library| stem(library) == Some(file));
    let first = versions.clone().next()?;
    if folder.is_empty() {
        return versions.clone().find(|library| loaded.is_some_and(|loaded| loaded.abi == library.abi));
    }
    if !exists(name) {
        return is_last_resort.then_some(first);
    }
    // A wheel cannot hold links, so there the name is a copy or a linker script beside the library.
    let is_beside = |library: &&Library| Text::new().set(&[folder, library.soname.as_bytes()]).is_some_and(exists);
    link_target(name).or_else(|| versions.clone().find(is_beside)).or(Some(first))
}

/// The library at the end of a chain of symbolic links.
fn link_target(path: &CStr) -> Option<&'static Library> {
    let file = open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let (mut link, mut target) = (Text::new(), [0; PATH_MAX]);
    let link = link.set(&[b"/proc/self/fd/", DecInt::from_fd(file.as_fd()).as_bytes()])?;
    let len = readlinkat_raw(CWD, link, &mut target[..]).ok()?;
    Library::of_file(split(&target[..len]).1)
}

fn exists(path: &CStr) -> bool {
    access(path, Access::EXISTS).is_ok()
}

/// The folder, with its final slash, and the file's name.
fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(path.iter().rposition(|&byte| byte == b'/').map_or(0, |at| at + 1))
}
