//! The network of a simulated job. It does all that the trait allows: it delays and reorders, runs out of room, and reads
//! and writes buffers as late as it may.
//!
//! The [`Fabric`] holds all that is under way, in one queue by time. Each process reaches it through a `port`.

mod fabric;
mod port;

pub use fabric::{Fabric, Usage};
pub use port::SimulatedNetwork;
