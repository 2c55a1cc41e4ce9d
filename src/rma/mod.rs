//! One-sided communication.
//!
//! The ranks of a window that share a node share its `commons`: for each of them a fair `lock`, the gate that keeps
//! accumulates `atomic`, and the memory itself if the library allocated it. What an origin can address, it accesses
//! directly. Everything else goes as `frames` from the `origin` to the default worker of the `target`, whose `service`
//! is run by any thread that waits, or by the helper thread if the origin has to summon it.

mod access;
#[expect(unsafe_code, reason = "the kernels of accumulates")]
mod atomic;
#[expect(unsafe_code, reason = "lays structures over shared memory")]
mod commons;
mod create;
mod epoch;
mod express;
mod frames;
mod hints;
mod lock;
#[expect(unsafe_code, reason = "turns the addresses of attached memory back into buffers")]
mod memory;
mod network;
mod origin;
mod plan;
mod remote;
mod service;
mod site;
mod synchronize;
mod target;
#[cfg(test)]
mod tests;
mod window;

pub use access::{Target, Tracking};
pub use atomic::Update;
pub use create::Shape;
pub use express::Spot;
pub use frames::Action;
pub use hints::Hints;
pub use lock::LockKind;
pub use origin::Completion;
pub use service::Service;
pub use window::{Flavor, Window};
