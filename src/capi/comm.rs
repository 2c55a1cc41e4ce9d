//! Communicators: asking about them, making them and freeing them.

use super::group::likeness_code;
use super::prelude::*;
use crate::comm::Comm;
use crate::group::Group;

// SAFETY: no other type is of this kind.
unsafe impl Object for Comm {
    const KIND: Kind = Kind::Comm;

    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

/// Gives the rank of this process in a communicator.
#[inline(always)]
pub fn MPI_Comm_rank(comm: &Arc<Comm>, rank: Out<usize>) -> Result<()> {
    rank.set(comm.rank())
}

/// Gives the number of processes in a communicator's local group.
#[inline(always)]
pub fn MPI_Comm_size(comm: &Arc<Comm>, size: Out<usize>) -> Result<()> {
    size.set(comm.size())
}

/// Gives a communicator's local group.
pub fn MPI_Comm_group(comm: &Arc<Comm>, group: Out<Arc<Group>>) -> Result<()> {
    group.set(comm.group().clone())
}

/// Tells whether a communicator is an intercommunicator.
pub fn MPI_Comm_test_inter(comm: &Arc<Comm>, flag: Out<bool>) -> Result<()> {
    flag.set(comm.is_inter())
}

/// Gives the number of processes in an intercommunicator's remote group.
pub fn MPI_Comm_remote_size(comm: &Arc<Comm>, size: Out<usize>) -> Result<()> {
    size.set(comm.remote_group()?.size())
}

/// Gives an intercommunicator's remote group.
pub fn MPI_Comm_remote_group(comm: &Arc<Comm>, group: Out<Arc<Group>>) -> Result<()> {
    group.set(comm.remote_group()?.clone())
}

/// Tells whether two communicators are the same, or have the same processes.
pub fn MPI_Comm_compare(comm1: &Arc<Comm>, comm2: &Arc<Comm>, result: Out<i32>) -> Result<()> {
    result.set(likeness_code(comm1.compare(comm2)))
}
