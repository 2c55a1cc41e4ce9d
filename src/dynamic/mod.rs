//! Processes that come and go: spawning a job, and connecting to one that runs.
//!
//! All ways end alike. The roots of two groups get a connection through a port (`ports`), and over that the groups are
//! introduced to each other (`introduction`). From then on their processes talk directly, as those of one job do.

mod card;
mod introduction;
mod outside;
mod ports;
mod spawn;

pub use introduction::Jobs;
pub use ports::{accept, close_all_ports, close_port, connect, join, open_port};
pub use spawn::{connect_to_parent, spawn};
