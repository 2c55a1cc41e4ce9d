//! Starting another job, for `MPI_Comm_spawn`.

use std::ffi::OsString;
use std::os::fd::BorrowedFd;

use super::Launcher;
use crate::base::error::{Error, Result};
use crate::error;

/// One program of a new job, as the user has asked for it.
pub struct Program {
    pub command: OsString,
    pub arguments: Vec<OsString>,
    pub count: usize,
    /// The keys and values of its info object.
    pub hints: Vec<(String, String)>,
}

/// A job that has been started, and has yet to connect.
pub struct Spawned {
    /// How many processes of each program were started.
    pub counts: Vec<usize>,
}

impl Launcher {
    /// Whether all of them will run on this host, so that the port needs no network.
    pub fn spawns_here(&self, _programs: &[Program]) -> bool {
        true
    }

    /// Starts a job whose processes find `port` as their [`parent_port`](Self::parent_port). It blocks.
    pub fn spawn(&self, _programs: &[Program], _port: &str) -> Result<Spawned> {
        Err(error!(Spawn, "this launcher cannot start processes"))
    }

    /// The port of the job that has spawned this one.
    pub fn parent_port(&self) -> Result<Option<String>> {
        Ok(None)
    }
}

impl Spawned {
    /// Becomes readable if the job ends or fails before it has connected, where that can be known.
    pub fn ended(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// Why the job has [ended](Self::ended).
    pub fn failure(self) -> Error {
        error!(Spawn, "the new job has ended")
    }

    /// To be called when the children have reached the port, and before they can leave `MPI_Init`.
    pub fn adopt(self) -> Result<()> {
        Ok(())
    }
}
