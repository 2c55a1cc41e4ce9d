//! Collective operations.
//!
//! A [`Collective`] describes one call, and a [`Team`] runs it, blocking, nonblocking or persistent, through the same
//! algorithms, which `plan` chooses. Each of these hands smaller collectives to those below it:
//!
//! - `inter` joins the two groups of an intercommunicator;
//! - `levels` splits a call into parts within nodes and a part between their leaders;
//! - `shared` works directly on the memory that the ranks of one node share;
//! - `messages` needs nothing but sends and receives.
//!
//! All of them evaluate a reduction along the one `tree`, so its bits do not depend on which of them ran.
//!
//! A call that moves data unchanged may have more room than is sent, and writes only what is. So the algorithms
//! return how many bytes of the room for other ranks' data stayed *unfilled*, and no choice of an algorithm depends on
//! a rank's own room unless all ranks have the same.

mod call;
mod collective;
mod failure;
mod inter;
mod internal;
mod intra;
mod levels;
mod messages;
#[cfg(test)]
mod mock;
mod plan;
mod point_to_point;
mod routing;
mod sequence;
mod shared;
mod signature;
mod subteam;
mod team;
#[cfg(test)]
mod tests;
mod tree;
mod words;

pub use collective::{Blocks, Collective, Operands, ROOT_ELSEWHERE, ROOT_HERE, Shares};
pub use failure::Failure;
pub use shared::IN_FLAG;
pub use signature::Kind;
pub use team::{Team, check_nothing_left};
pub use words::{to_bytes, to_words};
