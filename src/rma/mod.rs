//! One-sided communication.
//!
//! The ranks of a window that are on one node share a `region` of memory. It holds a ticket `lock` for each of them,
//! the `gate` that keeps accumulates `atomic`, and the window's memory itself if the library allocated it. An origin
//! accesses directly whatever it can address. Everything else travels as `frames` from the `origin` to the default
//! worker of the `target`, or by the network's `rdma`. Any thread of the target that waits runs that worker's
//! `service`. If none does, the origin wakes the target's progress thread.
//!
//! A wait for a peer ends with that peer's error once it has failed. So does a wait for a lock or a gate that
//! the peer had asked for. Accesses and locks that it had no part in go on.
//!
//! A *local index* is a rank's position among the window's ranks on its node.

#[expect(unsafe_code, reason = "borrows a local rank's memory, or gives the kernel its address")]
mod access;
#[expect(unsafe_code, reason = "the kernels of accumulates")]
mod atomic;
mod claims;
mod create;
mod epoch;
#[cfg(test)]
mod failure_tests;
#[expect(unsafe_code, reason = "borrows a local rank's memory")]
mod fast_path;
mod first_touch;
mod frames;
mod gate;
mod hints;
mod lock;
mod lock_queue;
#[expect(unsafe_code, reason = "turns the addresses of attached memory back into buffers")]
mod memory;
mod memory_map;
mod origin;
mod passive;
mod rdma;
#[expect(unsafe_code, reason = "lays structures over shared memory")]
mod region;
mod remote;
mod service;
mod shapes;
mod state;
mod synchronize;
mod target;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod wait_tests;
#[expect(unsafe_code, reason = "lends a local rank's memory without counting references")]
mod window;

pub use access::{TargetBuffer, Tracking};
pub use atomic::Update;
pub use fast_path::TargetAddress;
pub use frames::Action;
pub use hints::Hints;
pub use lock::LockKind;
pub use origin::FlushKind;
pub use service::Service;
pub use shapes::Shape;
pub use window::{Flavor, Window};
