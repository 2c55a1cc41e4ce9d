//! Explains a job that hangs.
//!
//! A thread that has slept in a call for a while writes what its process waits for on the process's status page (the
//! [monitor]). From the node's pages, any such thread can prove a [deadlock], and anyone can print the [table]. The
//! [detector] extends the proof over several nodes, and the [watchdog] enforces the job's time limit. A process at a
//! [standstill] also writes a suspicion, from which follows a [notice]. Nothing is written before a wait has gone to sleep
//! or a thread has polled for a while, so it costs the fast path nothing.

mod callers;
mod deadlock;
mod describe;
mod detector;
mod listener;
mod monitor;
mod node_status;
mod notice;
mod rank_status;
mod report;
mod standstill;
mod table;
mod watchdog;

pub use describe::{NamedComm, ObjectNames};
pub use monitor::WaitMonitor;
pub use report::Reporter;
pub use watchdog::Watchdog;

use crate::sys::places;
