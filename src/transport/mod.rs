//! Transports move frames between workers, in order, and know nothing of MPI.
//!
//! Worker `w` of one process talks only to worker `w` of another. A frame's handler only records: it has no way to send.

mod frame;
pub mod method;
pub mod shm;
pub mod ucx;
mod wire;

pub use frame::{Body, Flow, Header, INLINE, Payload};
pub use wire::{Activity, Backlog, Wire};

/// The most workers that a process has, the default worker included.
pub const WORKERS: usize = 32;
