//! The state of a window that the program's calls share with the default worker.

use std::fmt::Display;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::memory::Memory;
use super::region::SharedRegion;
use super::shapes::Shape;
use crate::base::error::{Error, Result};
use crate::error;
use crate::object::Meta;

pub struct WindowState {
    /// The same in every rank, and never used again.
    pub id: u64,
    pub memory: Memory,
    pub shape: Shape,
    pub region: SharedRegion,
    pub meta: Meta,
    /// The first of our accesses that a target refused, until a call reports it.
    refusal: Mutex<Option<Error>>,
    refused: AtomicBool,
}

impl WindowState {
    pub fn new(id: u64, memory: Memory, shape: Shape, region: SharedRegion) -> Self {
        WindowState {
            id,
            memory,
            shape,
            region,
            meta: Meta::new(),
            refusal: Mutex::new(None),
            refused: AtomicBool::new(false),
        }
    }

    pub fn note_refusal(&self, error: Error) {
        self.refusal.lock().get_or_insert(error);
        self.refused.store(true, Relaxed);
    }

    /// Returns the recorded refusal, once. Calls that complete accesses end with this.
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
