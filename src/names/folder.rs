//! The folder of a user's published names, which nobody else may enter.
//!
//! It lies in the home folder, which the nodes of a cluster share. Its files are reached through its descriptor, so
//! nobody can put another folder in its place once it has been checked.

use std::fmt::Display;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::fs::{self, Access, AtFlags, Dir, Mode, OFlags};
use rustix::io::Errno;

use crate::base::error::{Error, Result};
use crate::base::settings;
use crate::error;

pub struct Folder {
    path: PathBuf,
    fd: OwnedFd,
}

/// The folder that holds it. For a user with no writable home that is not `TMPDIR`, which often differs between jobs.
fn parent() -> Result<&'static Path> {
    static PARENT: OnceLock<PathBuf> = OnceLock::new();
    let setting = &settings::get()?.names_folder;
    let home = || std::env::home_dir().filter(|home| fs::access(home, Access::WRITE_OK).is_ok());
    // It must stay the same if the program changes its working folder.
    Ok(PARENT.get_or_init(|| match setting.eq_ignore_ascii_case("auto") {
        true => home().unwrap_or_else(|| "/tmp".into()),
        false => std::env::current_dir().unwrap_or_default().join(setting),
    }))
}

fn failure(path: &Path, cause: impl Display) -> Error {
    error!(Other, "could not keep published names in {path:?}: {cause}. VOLLEY_NAMES_FOLDER chooses another place")
}

impl Folder {
    /// Makes it if need be.
    pub fn open() -> Result<Folder> {
        crate::sys::inherited::reserve_closed_streams();
        let user = rustix::process::geteuid().as_raw();
        let path = parent()?.join(format!(".volley-names-{user}"));
        let open = || {
            fs::mkdir(&path, Mode::RWXU).or_else(|cause| if cause == Errno::EXIST { Ok(()) } else { Err(cause) })?;
            let fd = fs::open(&path, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
            fs::fstat(&fd).map(|status| (fd, status))
        };
        let (fd, status) = open().map_err(|cause| failure(&path, cause))?;
        match (status.st_uid, status.st_mode & 0o777) {
            (owner, _) if owner != user => Err(failure(&path, format_args!("it belongs to user {owner}"))),
            (_, mode) if mode & 0o077 != 0 => {
                Err(failure(&path, format_args!("its mode is {mode:o}, but must be 700")))
            }
            _ => Ok(Folder { path, fd }),
        }
    }

    pub fn failure(&self, cause: &io::Error) -> Error {
        failure(&self.path, cause)
    }

    /// Opens a file for reading and writing, if it is there or is to be created.
    pub fn file(&self, name: &str, create: bool) -> io::Result<Option<File>> {
        let flags = OFlags::RDWR | OFlags::CLOEXEC | if create { OFlags::CREATE } else { OFlags::empty() };
        match fs::openat(&self.fd, name, flags, Mode::RUSR | Mode::WUSR) {
            Err(Errno::NOENT) if !create => Ok(None),
            opened => Ok(Some(opened?.into())),
        }
    }

    /// Whether `name` leads to this very file.
    pub fn holds(&self, name: &str, file: &File) -> io::Result<bool> {
        match fs::statat(&self.fd, name, AtFlags::empty()) {
            Err(Errno::NOENT) => Ok(false),
            named => Ok(named?.st_ino == fs::fstat(file)?.st_ino),
        }
    }

    pub fn remove(&self, name: &str) -> io::Result<()> {
        Ok(fs::unlinkat(&self.fd, name, AtFlags::empty())?)
    }

    pub fn file_names(&self) -> io::Result<Vec<String>> {
        Dir::read_from(&self.fd)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }
}
