//! Why a job failed: the words for it, and the exit status.

use std::time::Duration;

use rustix::process::{Signal, WaitStatus};

use super::server::Stage;
use super::sys;
use crate::Failure;

pub enum Cause {
    Aborted {
        rank: usize,
        code: i32,
    },
    /// Most likely the rank is exiting, and this will become `Ended`.
    HungUp {
        rank: usize,
    },
    Ended {
        rank: usize,
        how: WaitStatus,
        stage: Stage,
    },
    /// `rank` exited normally, but `waiter` needs it.
    Stranded {
        rank: usize,
        stage: Stage,
        waiter: usize,
    },
    Signalled(Signal),
    /// With the table of what the ranks were waiting for.
    TimedOut(Duration, String),
    NotStarted(Failure),
    /// A job that a rank has spawned has failed with this status, and has said why.
    Spawned(i32),
    /// This job was spawned, and its parent or that one's `mpiexec` wants it no more.
    Abandoned,
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Failure {
        let named = |signal| format!("signal {signal} ({})", sys::describe(signal));
        let (status, message) = match cause {
            Cause::Aborted { rank, code } => (code, format!("rank {rank} aborted the job with code {code}")),
            Cause::HungUp { rank } => (1, format!("rank {rank} left the job without calling MPI_Finalize")),
            Cause::Ended { rank, how, stage } => match (how.terminating_signal(), how.exit_status().unwrap_or(1)) {
                (Some(signal), _) => (128 + signal, format!("rank {rank} was killed by {}", named(signal))),
                (None, code) if stage == Stage::Initialized => {
                    (code.max(1), format!("rank {rank} exited with status {code} without calling MPI_Finalize"))
                }
                (None, code) => (code, format!("rank {rank} exited with status {code}")),
            },
            Cause::Stranded { rank, stage: Stage::BeforeInit, waiter } => {
                (1, format!("rank {rank} exited without calling MPI_Init, which rank {waiter} has called"))
            }
            Cause::Stranded { rank, waiter, .. } => (1, format!("rank {rank} exited while rank {waiter} waits for it")),
            Cause::Signalled(signal) => {
                (128 + signal.as_raw(), format!("the job was ended by {}", named(signal.as_raw())))
            }
            Cause::TimedOut(limit, table) => {
                (124, format!("the job timed out after {} s\n{table}", limit.as_secs_f64()).trim_end().to_string())
            }
            Cause::Spawned(status) => (status, format!("a spawned job has failed with status {status}")),
            Cause::Abandoned => (1, "the process that has spawned this job has gone".into()),
            Cause::NotStarted(failure) => return failure,
        };
        // A code that would be cut down to success becomes 1.
        Failure { message, status: (status as u8).max(u8::from(status != 0)) }
    }
}
