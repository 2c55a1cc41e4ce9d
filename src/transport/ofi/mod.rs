//! The [`Network`](super::Network) on libfabric, which is loaded only for a job that needs it ([`Library`]).
//!
//! `fabric` puts libfabric's objects behind safe types, and honours the modes that a provider asks for. `protocol`
//! builds a port on those with no `unsafe` of its own. It asks little of a provider: reliable messages in any order,
//! with tags and without.

mod card;
mod environment;
mod fabric;
mod library;
mod network;
#[deny(unsafe_code)]
mod protocol;
mod provider;
#[cfg(test)]
mod tests;

pub use library::Library;
pub use network::Ofi;
