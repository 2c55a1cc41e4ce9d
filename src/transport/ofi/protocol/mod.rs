//! A port on one endpoint.
//!
//! A frame is an untagged message, which lands in any of a few buffers that the receiver keeps posted (`inbox`). Frames
//! are numbered and paid for with credits (`window`), so their order and the receiver's memory depend on no provider.
//! Offered data moves in tagged messages, each of which the receiver asks for once it has posted the receive (`fetches`,
//! `offers`). What the provider cannot take now waits in a queue for its peer (`outbox`).

mod fetches;
mod in_order;
mod inbox;
mod offers;
mod outbox;
mod owner;
mod port;
mod stages;
mod window;
mod wire;

pub use owner::{Names, Owner, Purpose};
pub use port::OfiPort;
