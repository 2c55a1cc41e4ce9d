//! Finding files: this installation, wherever it has been moved, and programs by name.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, io};

use rustix::fs::{Access, access};

use crate::Result;

/// The folder that holds this program's `bin`, and `lib` and `include` beside it.
pub fn prefix() -> io::Result<PathBuf> {
    Ok(env::current_exe()?.ancestors().nth(2).unwrap_or(Path::new("/")).to_path_buf())
}

/// The path of a file in this installation's `lib`.
pub fn library(name: &str) -> Result<PathBuf> {
    let path = prefix()?.join("lib").join(name);
    if path.is_file() { Ok(path) } else { Err(format!("this installation lacks {}", path.display()).into()) }
}

/// The first program called `name` in the folders of `search`, a list such as `PATH`.
pub fn find_program(name: impl AsRef<Path>, search: &OsStr) -> Option<PathBuf> {
    let mut candidates = env::split_paths(search).map(|folder| Path::new(".").join(folder).join(&name));
    candidates.find(|path| path.is_file() && access(path, Access::EXEC_OK).is_ok())
}

pub fn find_on_path(name: impl AsRef<Path>) -> Option<PathBuf> {
    find_program(name, &env::var_os("PATH")?)
}
