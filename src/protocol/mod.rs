//! Tagged messages as a state machine: matching, the eager and rendezvous protocols, and flow control.
//!
//! An [`Endpoint`] is all the state of one worker. It never waits and runs no user code; the caller holds its lock.

mod arrivals;
mod chunks;
mod endpoint;
mod envelope;
mod flow;
mod frames;
#[cfg(test)]
mod fuzz;
mod matching;
mod rendezvous;
#[cfg(test)]
mod tests;

pub use arrivals::Arrival;
pub use endpoint::{Endpoint, Limits, Mode, Statistics};
pub use envelope::{Envelope, Pattern};
