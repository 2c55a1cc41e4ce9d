//! The folders that variables name by a descriptor, since the loader's lists cannot hold their paths.
//!
//! Such a name, `/proc/PID/fd/NUMBER`, means nothing on another host. So each rank opens the folder again.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process;

use rustix::io::fcntl_dupfd_cloexec;

use crate::Result;
use crate::mpiexec::Program;

/// Above the descriptors that scripts use, and those that the old names have.
const LOWEST: i32 = 100;

pub struct Folder {
    /// With a final slash.
    pub name: String,
    pub path: PathBuf,
}

pub fn named_by(programs: &[Program]) -> Result<Vec<Folder>> {
    let mut folders = Vec::new();
    for descriptor in fs::read_dir("/proc/self/fd")? {
        let descriptor = descriptor?;
        let name = name_of(descriptor.file_name().display());
        let mut values = programs.iter().flat_map(|program| &program.variables);
        if values.any(|(_, value)| value.to_string_lossy().contains(&name)) {
            folders.push(Folder { name, path: fs::read_link(descriptor.path())? });
        }
    }
    Ok(folders)
}

impl Folder {
    /// Gives the folder a new name in the program's variables, which holds while this process has the result open.
    pub fn reopen(&self, program: &mut Program) -> Result<OwnedFd> {
        let file = open(&self.path).map_err(|cause| format!("cannot open {}: {cause}", self.path.display()))?;
        let name = name_of(file.as_raw_fd());
        for (_, value) in &mut program.variables {
            *value = OsString::from_vec(replace(value.as_bytes(), self.name.as_bytes(), name.as_bytes()));
        }
        Ok(file)
    }
}

fn open(path: &Path) -> io::Result<OwnedFd> {
    Ok(fcntl_dupfd_cloexec(File::open(path)?, LOWEST)?)
}

fn name_of(descriptor: impl std::fmt::Display) -> String {
    format!("/proc/{}/fd/{descriptor}/", process::id())
}

fn replace(mut text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut result = Vec::new();
    while let Some(at) = text.windows(old.len()).position(|bytes| bytes == old) {
        result.extend([&text[..at], new].concat());
        text = &text[at + old.len()..];
    }
    [&result, text].concat()
}
