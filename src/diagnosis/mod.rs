//! Explains a job that hangs.
//!
//! A thread that has slept in a call for a while posts a [notice](notice) on the node's board, saying what its process
//! waits for. From the board, any such thread can prove a [deadlock], and anyone can print the [table]. A [census]
//! extends the proof over several nodes. Nothing is posted before a wait has gone to sleep, so it costs the fast path
//! nothing.

mod board;
mod census;
mod deadlock;
mod describe;
mod notice;
mod report;
mod sentinel;
mod table;
mod watch;

pub use describe::{Communicator, Names};
pub use report::Reporter;
pub use sentinel::Sentinel;
pub use watch::Watch;
