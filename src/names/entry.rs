//! The file of one name. It holds the port's name, and two of its bytes serve as locks.
//!
//! They are the locks of a process, not of an open file, so that a forked child does not keep a name alive.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;

use ring::digest::{SHA256, SHA256_OUTPUT_LEN, digest};

use super::folder::Folder;
use crate::sys::file::ProcessLock;

/// Held for a moment by whoever reads, writes or removes the file.
const GUARD: ProcessLock = ProcessLock::on_byte(0);
/// Held by the publisher for as long as the name lives.
const OWNER: ProcessLock = ProcessLock::on_byte(1);

/// The name of a service's file: a hash, since a service's name may be any text of any length.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(String);

impl Key {
    pub fn of(service: &[u8]) -> Key {
        Key(hex::encode(digest(&SHA256, service)))
    }

    pub fn of_file(name: &str) -> Option<Key> {
        hex::decode_to_slice(name, &mut [0; SHA256_OUTPUT_LEN]).ok().map(|()| Key(name.into()))
    }
}

pub struct Entry {
    key: Key,
    file: File,
    ours: bool,
    withdrawn: bool,
}

impl Entry {
    pub fn open(folder: &Folder, key: &Key, create: bool) -> io::Result<Option<Entry>> {
        Ok(folder.file(&key.0, create)?.map(|file| Entry { key: key.clone(), file, ours: false, withdrawn: false }))
    }

    /// Waits for the guard. Returns false if the file has been removed since it was opened.
    pub fn enter(&self, folder: &Folder) -> io::Result<bool> {
        match GUARD.acquire(self.file.as_fd()).and_then(|()| folder.holds(&self.key.0, &self.file)) {
            // That is how NFS says it.
            Err(cause) if cause.kind() == io::ErrorKind::StaleNetworkFileHandle => Ok(false),
            outcome => outcome,
        }
    }

    /// Gives the guard up, having removed the file if no name lives in it. Returns the entry if it must stay open.
    pub fn leave(self, folder: &Folder) -> io::Result<Option<Entry>> {
        if self.withdrawn || !self.is_alive()? {
            return folder.remove(&self.key.0).map(|()| None);
        }
        GUARD.release(self.file.as_fd())?;
        Ok(self.ours.then_some(self))
    }

    pub fn is_ours(&self) -> bool {
        self.ours
    }

    fn is_alive(&self) -> io::Result<bool> {
        Ok(self.ours || OWNER.is_held_by_another(self.file.as_fd())?)
    }

    /// The port's name, unless the file is new or stale.
    pub fn port(&self) -> io::Result<Option<Vec<u8>>> {
        if !self.is_alive()? {
            return Ok(None);
        }
        let mut port = vec![0; self.file.metadata()?.len() as usize];
        self.file.read_exact_at(&mut port, 0).map(|()| Some(port))
    }

    /// Makes a new or stale file this process's. On NFS, taking the lock also sends what was written to the server.
    pub fn claim(&mut self, port: &[u8]) -> io::Result<()> {
        self.file.set_len(0)?;
        self.file.write_all_at(port, 0)?;
        OWNER.acquire(self.file.as_fd())?;
        self.ours = true;
        Ok(())
    }

    pub fn withdraw(&mut self) {
        self.withdrawn = true;
    }
}
