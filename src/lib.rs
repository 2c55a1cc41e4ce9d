//! Volley, an MPI library. `docs/architecture.md` describes the layers; imports point down only.

pub mod abi;
pub mod call;
pub mod capi;
pub mod datatype;
pub mod error;
pub mod group;
pub mod launch;
pub mod object;
pub mod op;
pub mod process;
pub mod settings;
pub mod sys;
pub mod topology;
