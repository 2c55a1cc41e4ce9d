//! Volley, an MPI library. `docs/architecture.md` describes the layers; imports point down only.

pub mod error;
pub mod process;
