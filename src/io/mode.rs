//! The mode in which a file was opened, and the accesses that it permits.

use crate::base::error::Result;
use crate::error;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IoDirection {
    Read,
    Write,
}

/// An access mode that the standard allows.
#[derive(Clone, Copy)]
pub struct AccessMode {
    /// As the program gave it.
    pub bits: i32,
    pub read: bool,
    pub write: bool,
    pub create: bool,
    pub exclusive: bool,
    pub delete_on_close: bool,
    pub sequential: bool,
    pub append: bool,
}

impl AccessMode {
    pub(super) fn require(self, direction: IoDirection) -> Result<()> {
        match direction {
            IoDirection::Read if !self.read => Err(error!(Access, "the file was opened with MPI_MODE_WRONLY")),
            IoDirection::Write if !self.write => Err(error!(ReadOnly, "the file was opened with MPI_MODE_RDONLY")),
            _ => Ok(()),
        }
    }

    /// Fails for a sequential file, which has only the shared pointer.
    pub(super) fn require_random(self) -> Result<()> {
        match self.sequential {
            true => Err(error!(UnsupportedOperation, "the file was opened with MPI_MODE_SEQUENTIAL")),
            false => Ok(()),
        }
    }
}
