//! Transports move frames and bulk data between workers, and know nothing of MPI.
//!
//! Worker `w` of one process talks only to worker `w` of another, through its [`Router`]. Frames from one to the other
//! keep their order. A frame's handler only records: what it wants sent goes to the [`Backlog`].
//!
//! `shm` serves this node, by direct calls. Every other transport implements [`Network`]. Only `routes` names them.

mod backlog;
mod frame;
mod network;
mod ofi;
mod routes;
mod shm;
#[cfg(test)]
pub mod simulated;
mod tcp;
mod ucx;

pub use backlog::Backlog;
pub use frame::{Activity, Body, Flow, Header, INLINE, Offer, Payload, Token};
pub use network::heartbeat;
pub use network::{Access, Network, Registration, RemoteMemory, Traffic};
pub use routes::{Config, LONGEST_NAME, NamedPort, Networks, NextFrame, OtherJobs, PortCall, Router, Routes, host_id};

/// The most workers that a process has, the default worker included.
pub const WORKERS: usize = crate::node::WELL_KNOWN;
