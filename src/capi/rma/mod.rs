//! One-sided communication.

pub mod access;
pub mod fast_path;
pub mod synchronization;
pub mod window;

use crate::abi;

/// A rank, unless it is `MPI_PROC_NULL`.
#[inline(always)]
fn unless_null(rank: i32) -> Option<i32> {
    (rank != abi::MPI_PROC_NULL).then_some(rank)
}
