//! The part of a window that its owner's calls and the default worker both use.

use std::fmt::Display;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::commons::Commons;
use super::memory::Memory;
use crate::base::error::{Error, Result};
use crate::error;
use crate::object::Meta;

pub struct Site {
    /// The same in every rank, and never used again.
    pub id: u64,
    pub memory: Memory,
    pub commons: Commons,
    pub meta: Meta,
    /// The first of our accesses that a target refused, until a call reports it.
    refusal: Mutex<Option<Error>>,
    refused: AtomicBool,
}

impl Site {
    pub fn new(id: u64, memory: Memory, commons: Commons) -> Self {
        Site { id, memory, commons, meta: Meta::new(), refusal: Mutex::new(None), refused: AtomicBool::new(false) }
    }

    pub fn note_refusal(&self, error: Error) {
        self.refusal.lock().get_or_insert(error);
        self.refused.store(true, Relaxed);
    }

    /// For a call that has just completed accesses.
    #[inline]
    pub fn report_refusal(&self) -> Result<()> {
        if self.refused.load(Relaxed) && self.refused.swap(false, Relaxed) {
            return self.refusal.lock().take().map_or(Ok(()), Err);
        }
        Ok(())
    }
}

/// The error for an access to a dynamic window that its `target` cannot serve.
pub fn not_attached(target: impl Display, address: isize) -> Error {
    error!(RmaRange, "an access at target_disp {address:#x} reaches memory that {target} has not attached")
}
