//! The [`Network`](super::Network) on TCP, which needs no library and no set-up.
//!
//! Two ports share one connection, which is made on first use. One thread of the process, the `connector`, makes and
//! accepts them all, so a stranger never reaches a worker. It hands a connection to its port once both ends have proved
//! who they are (`handshake`). From then on the connection carries the records of `record`, none of which has an address
//! in memory.
//!
//! Jobs find each other through a `named_port`. Between their machines they use a second instance of the network.

mod addresses;
mod burst;
mod connection;
mod connector;
mod contact;
mod dial;
mod gather;
mod handshake;
mod identity;
mod incoming;
mod named_port;
mod network;
mod outgoing;
mod port;
mod record;
mod shared;
mod socket;
mod stream;
#[cfg(test)]
mod tests;

pub use addresses::host_id;
pub use named_port::{LONGEST_NAME, NamedPort, PortCall};
pub use network::Tcp;
pub use shared::{Config, Reach};
