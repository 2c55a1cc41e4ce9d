//! The interface of the transports between nodes, and the parts that any of them can use.

pub mod directory;
pub mod heartbeat;
pub mod lookup;
pub mod mailbox;
pub mod order;
mod port;
pub mod watcher;
mod witness;

pub use port::{Access, Event, Network, Port, Registration, RemoteMemory, Scope, Traffic, Wake};
