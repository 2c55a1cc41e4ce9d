//! libfabric's objects behind safe types.
//!
//! Each [`Endpoint`] has a domain of its own and is used by one thread at a time, so a provider needs no locks. It owns
//! all memory that the provider may reach, until a completion hands that back.

mod endpoint;
mod fid;
mod info;
mod lease;
mod objects;
mod regions;

pub use endpoint::{Address, Completion, Endpoint, Posted, Remote};
#[cfg(test)]
pub use fid::Fid;
pub use info::{Device, Info};
pub use lease::Lease;
#[cfg(test)]
pub use objects::Objects;
pub use objects::{Limits, Waiting};
pub use regions::Key;
