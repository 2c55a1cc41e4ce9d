//! What the launcher has told this process about its job.

use std::sync::OnceLock;

use crate::error;
use crate::error::{Error, Result};
use crate::launch::Placement;
use crate::process::Process;

static JOB: OnceLock<Job> = OnceLock::new();

pub struct Job {
    pub me: Process,
    /// The number of processes that the launcher started.
    pub size: usize,
    pub placement: Placement,
}

impl Job {
    /// Makes this the process's one job.
    pub fn enter(self) -> &'static Job {
        JOB.get_or_init(|| self)
    }
}

pub fn get() -> Result<&'static Job> {
    JOB.get().ok_or_else(not_begun)
}

pub fn not_begun() -> Error {
    error!(Other, "MPI is not initialized: call MPI_Init first")
}
