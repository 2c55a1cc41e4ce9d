//! Volley, an MPI library. `docs/architecture.md` describes the layers; imports point down only.

#![deny(unsafe_code)]

#[expect(unsafe_code, reason = "handles and layouts of C")]
pub mod abi;
mod base;
#[expect(unsafe_code, reason = "the program's pointers")]
mod capi;
mod coll;
mod comm;
#[expect(unsafe_code, reason = "a record has two owners")]
mod completion;
mod datatype;
mod diagnosis;
mod dynamic;
mod engine;
mod group;
mod io;
mod job;
mod launch;
mod names;
#[expect(unsafe_code, reason = "memory that peers share")]
mod node;
mod object;
mod op;
mod p2p;
mod partitioned;
mod profile;
mod protocol;
mod recovery;
mod request;
mod rma;
#[cfg(test)]
mod simulation;
#[expect(unsafe_code, reason = "calls of the kernel and of C libraries")]
mod sys;
#[cfg(test)]
mod testing;
mod topology;
#[expect(unsafe_code, reason = "memory that peers share, and the C libraries of networks")]
mod transport;
mod worker;
