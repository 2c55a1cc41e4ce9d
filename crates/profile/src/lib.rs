//! Profiles of MPI jobs, for the library that records them and for `volley report`.
//!
//! A [`Profile`] is what the ranks recorded, and is what the [`file`] stores. A [`Report`] is worked out from it each time,
//! so a later release can find more in an old profile. `docs/profiling.md` describes both.

#![deny(unsafe_code)]

pub mod file;
mod findings;
pub mod page;
pub mod perfetto;
pub mod record;
mod report;
pub mod sampling;
pub mod summary;
#[cfg(test)]
mod tests;
mod times;
mod waits;
pub mod words;

pub use record::Profile;
pub use report::Report;
