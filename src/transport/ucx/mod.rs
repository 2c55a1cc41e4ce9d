//! The transport between nodes, on UCX.
//!
//! UCX is loaded only for a job that spans nodes ([`Library`]). Each of the pool's first few workers then gets a
//! [`Port`] with a UCP worker of its own, and a [`Network`] holds what they share: addresses, the thread that turns
//! UCX's events into rings of a bell, and the response to faults. Endpoints are made on first use.
//!
//! UCX's callbacks only record. Whatever follows from one happens after `ucp_worker_progress` has returned.

mod closing;
mod journal;
mod library;
mod memory;
mod network;
mod order;
mod port;
mod pulse;
mod scatter;
mod watcher;
mod worker;

pub use library::Library;
pub use memory::{Exposure, Target};
pub use network::{Network, Rules};
pub use port::{Port, Traffic};
pub use pulse::{Addressee, Correspondent};
