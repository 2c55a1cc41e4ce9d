//! Volley, an MPI library. `docs/architecture.md` describes the layers; imports point down only.

pub mod abi;
pub mod call;
pub mod capi;
pub mod coll;
pub mod comm;
pub mod completion;
pub mod datatype;
pub mod diagnosis;
pub mod engine;
pub mod error;
pub mod fatal;
#[cfg(test)]
mod fuzz;
pub mod group;
pub mod hardware;
pub mod io;
pub mod launch;
pub mod object;
pub mod op;
pub mod p2p;
pub mod partitioned;
pub mod process;
pub mod protocol;
pub mod request;
pub mod rma;
pub mod session;
pub mod settings;
pub mod sys;
pub mod topology;
pub mod transport;
pub mod worker;
