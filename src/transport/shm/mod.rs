//! The transport within a node.
//!
//! The processes of a node share one anonymous file ([`Node`]). Each has a desk in it, with its bell, and each worker
//! that is in use has a station: an inbox that any sender may write, and a few lanes that busy senders claim for
//! themselves. A [`Port`] is a worker's end of all that. Memory is allocated on first use and does not grow with the
//! number of peers, nor does the cost of an idle poll.

mod flight;
mod gathering;
mod incoming;
mod node;
mod port;
mod region;
mod ring;
mod single_copy;
mod station;

pub(super) use flight::Flight;
pub use gathering::Gathering;
pub use incoming::{Incoming, Lookout};
pub use node::{BOARD_WORDS, Node};
pub use port::Port;
pub use region::Region;
pub use single_copy::{Claim, Remote};
