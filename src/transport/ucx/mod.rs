//! The [`Network`](super::Network) on UCX.
//!
//! UCX is loaded only for a job that spans nodes ([`Library`]). Each port is a UCP worker of its own, and [`Ucx`] holds
//! what they share. Endpoints are made on first use.
//!
//! UCX's callbacks only record. Whatever follows from one happens after `ucp_worker_progress` has returned.

mod callbacks;
mod closing;
mod config;
mod deferred;
mod diagnostics;
mod envelope;
mod fork;
mod library;
mod memory;
mod network;
mod port;
mod printed;
mod scatter;
mod shared;
mod status;
mod transports;
mod worker;

pub use library::Library;
pub use network::Ucx;
