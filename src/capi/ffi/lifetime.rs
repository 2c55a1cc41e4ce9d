//! Whether MPI may be called: the state of the world model, and the number of open sessions.

use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicU8, AtomicUsize};

use crate::base::error::{Error, Result};
use crate::error;

/// The world model's stages, which it passes through once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WorldStage {
    NotStarted,
    Starting,
    Running,
    Finishing,
    Finalized,
}

static WORLD: AtomicU8 = AtomicU8::new(WorldStage::NotStarted as u8);
/// The open sessions, and the world model while it runs.
static USERS: AtomicUsize = AtomicUsize::new(0);

impl WorldStage {
    pub fn has_reached(self) -> bool {
        WORLD.load(Acquire) >= self as u8
    }

    /// Moves on to this stage, if the world is in the one before.
    pub fn advance(self) -> bool {
        WORLD.compare_exchange(self as u8 - 1, self as u8, AcqRel, Acquire).is_ok()
    }
}

/// Counts `MPI_Init` or `MPI_Session_init`.
pub fn open() {
    USERS.fetch_add(1, AcqRel);
}

/// Counts `MPI_Finalize` or `MPI_Session_finalize`.
pub fn close() {
    USERS.fetch_sub(1, AcqRel);
}

#[inline(always)]
pub fn is_running() -> bool {
    USERS.load(Acquire) != 0
}

#[inline]
pub fn require_running() -> Result<()> {
    if is_running() { Ok(()) } else { Err(no_world("this call")) }
}

#[cold]
pub fn no_world(what: &str) -> Error {
    let when = if WorldStage::Finalized.has_reached() { "after MPI_Finalize" } else { "before MPI_Init" };
    error!(Other, "{what} cannot be used {when}")
}
