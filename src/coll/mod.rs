//! Collective operations.
//!
//! A [`Collective`] describes one call, and a [`Team`] runs it, blocking, nonblocking or persistent, through the same
//! futures. Four interpreters share the work, each handing smaller collectives to those below it:
//!
//! - `inter` joins the two groups of an intercommunicator;
//! - `nodes` splits a call into parts within nodes and a part between their leaders;
//! - `board` works directly on the memory that the ranks of one node share;
//! - `messages` needs nothing but sends and receives.
//!
//! All of them evaluate a reduction along the one `tree`, so its bits do not depend on which of them ran.
//!
//! A call that moves data unchanged may have more room than is sent, and writes only what is. So the interpreters
//! return how many bytes of the room for other ranks' data stayed *unfilled*, and no choice of an algorithm depends on
//! a rank's own room unless all ranks have the same.

mod board;
mod bytes;
mod call;
mod collective;
mod inter;
mod messages;
mod net;
mod nodes;
mod party;
mod sequence;
mod signature;
#[cfg(test)]
mod simulator;
mod team;
#[cfg(test)]
mod tests;
mod tree;

pub use board::Brief;
pub use bytes::{to_bytes, to_words};
pub use collective::{Blocks, Collective, Operands, ROOT_ELSEWHERE, ROOT_HERE, Shares};
pub use signature::Kind;
pub use team::{Team, check_nothing_left};
