//! The calls that open and close the epochs of a window.

use super::unless_null;
use crate::capi::prelude::*;
use crate::group::Group;
use crate::rma::{FlushKind, LockKind, Window};

/// Checks that `assert` holds nothing but assertions, and says whether `wanted` is among them.
fn asserts(assert: i32, wanted: i32) -> Result<bool> {
    let known = abi::MPI_MODE_NOCHECK
        | abi::MPI_MODE_NOSTORE
        | abi::MPI_MODE_NOPUT
        | abi::MPI_MODE_NOPRECEDE
        | abi::MPI_MODE_NOSUCCEED;
    if assert & !known != 0 {
        return Err(error!(Assert, "assert is {assert}, but must be 0 or a combination of the MPI_MODE_NO constants"));
    }
    Ok(assert & wanted != 0)
}

/// Completes all accesses to a window, in all its ranks, and starts the next epoch.
pub fn MPI_Win_fence(assert: i32, win: &Arc<Window>) -> Result<()> {
    win.fence(!asserts(assert, abi::MPI_MODE_NOSUCCEED)?)
}

/// Exposes this rank's memory to a group of origins.
pub fn MPI_Win_post(group: &Arc<Group>, assert: i32, win: &Arc<Window>) -> Result<()> {
    win.post(group, asserts(assert, abi::MPI_MODE_NOCHECK)?)
}

/// Starts an epoch of accesses to a group of targets, once they have posted.
pub fn MPI_Win_start(group: &Arc<Group>, assert: i32, win: &Arc<Window>) -> Result<()> {
    win.start(group, asserts(assert, abi::MPI_MODE_NOCHECK)?)
}

/// Completes the accesses since `MPI_Win_start`.
pub fn MPI_Win_complete(win: &Arc<Window>) -> Result<()> {
    win.complete()
}

/// Waits until the origins of `MPI_Win_post` have completed.
pub fn MPI_Win_wait(win: &Arc<Window>) -> Result<()> {
    win.wait()
}

/// Tests whether the origins of `MPI_Win_post` have completed.
pub fn MPI_Win_test(win: &Arc<Window>, flag: Out<bool>) -> Result<()> {
    flag.set(win.test()?)
}

/// Locks a rank's memory, in the order of arrival, and starts an epoch of accesses to it.
pub fn MPI_Win_lock(lock_type: i32, rank: i32, assert: i32, win: &Arc<Window>) -> Result<()> {
    let kind = match lock_type {
        abi::MPI_LOCK_SHARED => LockKind::Shared,
        abi::MPI_LOCK_EXCLUSIVE => LockKind::Exclusive,
        _ => {
            return Err(error!(
                Locktype,
                "lock_type is {lock_type}, but must be MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE"
            ));
        }
    };
    let held = (!asserts(assert, abi::MPI_MODE_NOCHECK)?).then_some(kind);
    unless_null(rank).map_or(Ok(()), |rank| win.lock(rank, held))
}

/// Completes the accesses to a rank, and unlocks its memory.
pub fn MPI_Win_unlock(rank: i32, win: &Arc<Window>) -> Result<()> {
    unless_null(rank).map_or(Ok(()), |rank| win.unlock(rank))
}

/// Takes a shared lock on every rank's memory.
pub fn MPI_Win_lock_all(assert: i32, win: &Arc<Window>) -> Result<()> {
    win.lock_all(asserts(assert, abi::MPI_MODE_NOCHECK)?)
}

/// Completes all accesses, and ends the epoch of `MPI_Win_lock_all`.
pub fn MPI_Win_unlock_all(win: &Arc<Window>) -> Result<()> {
    win.unlock_all()
}

/// Completes the accesses to a rank, at the origin and at the target.
#[inline(always)]
pub fn MPI_Win_flush(rank: i32, win: &Arc<Window>) -> Result<()> {
    unless_null(rank).map_or(Ok(()), |rank| win.flush(rank, FlushKind::Remote))
}

/// Completes the accesses to a rank at the origin.
#[inline(always)]
pub fn MPI_Win_flush_local(rank: i32, win: &Arc<Window>) -> Result<()> {
    unless_null(rank).map_or(Ok(()), |rank| win.flush(rank, FlushKind::Local))
}

/// Completes all accesses, at the origin and at the targets.
pub fn MPI_Win_flush_all(win: &Arc<Window>) -> Result<()> {
    win.flush_all(FlushKind::Remote)
}

/// Completes all accesses at the origin.
pub fn MPI_Win_flush_local_all(win: &Arc<Window>) -> Result<()> {
    win.flush_all(FlushKind::Local)
}

/// Orders this process's loads and stores with the accesses of others.
#[inline(always)]
pub fn MPI_Win_sync(win: &Arc<Window>) -> Result<()> {
    win.sync();
    Ok(())
}
