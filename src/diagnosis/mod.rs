//! Explains a job that hangs.
//!
//! A thread that has slept in a call for a while writes what its process waits for on the process's status page (the
//! [monitor]). From the node's pages, any such thread can prove a [deadlock], and anyone can print the [table]. The
//! [detector] extends the proof over several nodes, and the [watchdog] enforces the job's time limit. Nothing is written
//! before a wait has gone to sleep, so it costs the fast path nothing.

mod deadlock;
mod describe;
mod detector;
mod monitor;
mod node_status;
mod rank_status;
mod report;
mod table;
mod watchdog;

pub use describe::{NamedComm, ObjectNames};
pub use monitor::WaitMonitor;
pub use report::Reporter;
pub use watchdog::Watchdog;
