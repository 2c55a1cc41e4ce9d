//! The one place that knows which transports there are: `choice` picks them for the job, and each worker's `router`
//! sends every peer's traffic to the right one.

mod bridge;
mod choice;
mod networks;
mod other_jobs;
mod report;
mod router;
mod survey;
#[cfg(test)]
mod tests;

pub use choice::Routes;
pub use networks::Networks;
pub use other_jobs::OtherJobs;
pub use router::{Config, Router};

pub use super::shm::NextFrame;
pub use super::tcp::{LONGEST_NAME, NamedPort, PortCall, host_id};
