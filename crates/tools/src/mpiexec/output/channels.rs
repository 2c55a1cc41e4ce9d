//! What a rank writes its output to, and where that leads.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::stdio;
use rustix::termios::{OptionalActions, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};

use crate::Result;

/// The ends to read and to write.
pub fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))
}

/// Where the launcher's output is a terminal, so is a rank's. Programs then write each line at once, and a rank that is
/// killed leaves none behind in its buffers. A pipe stands in when the system has no more terminals.
pub fn for_standard_output() -> io::Result<(OwnedFd, OwnedFd)> {
    io::stdout().is_terminal().then(terminal).and_then(|made| made.ok()).map_or_else(pipe, Ok)
}

fn terminal() -> rustix::io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let reader = openpt(flags)?;
    unlockpt(&reader)?;
    let writer = ioctl_tiocgptpeer(&reader, flags)?;
    let mut modes = tcgetattr(&writer)?;
    // The real terminal translates the ends of lines.
    modes.make_raw();
    tcsetattr(&writer, OptionalActions::Now, &modes)?;
    tcsetwinsize(&writer, tcgetwinsize(stdio::stdout())?)?;
    Ok((reader, writer))
}

#[derive(Clone)]
pub enum Sink {
    Output,
    Error,
    File(Arc<File>),
}

impl AsFd for Sink {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        match self {
            Sink::Output => stdio::stdout(),
            Sink::Error => stdio::stderr(),
            Sink::File(file) => file.as_fd(),
        }
    }
}

/// The files of a job. Streams that name the same file share it.
#[derive(Default)]
pub struct Files(HashMap<PathBuf, Arc<File>>);

impl Files {
    /// Empties the file the first time, and makes its folders.
    pub fn open(&mut self, path: PathBuf) -> Result<Arc<File>> {
        if let Some(file) = self.0.get(&path) {
            return Ok(file.clone());
        }
        let file = fs::create_dir_all(path.parent().unwrap_or(Path::new(""))).and_then(|()| File::create(&path));
        let file = Arc::new(file.map_err(|cause| format!("cannot write {}: {cause}", path.display()))?);
        self.0.insert(path, file.clone());
        Ok(file)
    }
}
