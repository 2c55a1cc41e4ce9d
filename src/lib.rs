//! Volley, an MPI library. `docs/architecture.md` describes the layers; imports point down only.

#![deny(unsafe_code)]

#[expect(unsafe_code, reason = "handles and layouts of C")]
pub mod abi;
mod call;
#[expect(unsafe_code, reason = "the program's pointers")]
mod capi;
mod coll;
#[expect(unsafe_code, reason = "an allocator")]
mod collections;
mod comm;
#[expect(unsafe_code, reason = "a record has two owners")]
mod completion;
mod datatype;
mod diagnosis;
mod engine;
mod error;
mod fatal;
#[cfg(test)]
mod fuzz;
mod group;
mod hardware;
mod io;
mod job;
mod launch;
mod leniency;
mod object;
mod op;
mod p2p;
mod partitioned;
mod process;
mod protocol;
mod request;
mod rma;
mod session;
mod settings;
#[expect(unsafe_code, reason = "calls of the kernel and of C libraries")]
mod sys;
mod topology;
#[expect(unsafe_code, reason = "memory that peers share, and UCX")]
mod transport;
mod worker;
