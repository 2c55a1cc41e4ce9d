//! Making intercommunicators, and merging them. Both sides of one have the same context.

use std::sync::Arc;

use super::setup::SetupChannel;
use super::{Comm, everyone, goes_first, plane};
use crate::base::error::{Class, Error, Result};
use crate::coll::{to_bytes, to_words};
use crate::error;
use crate::group::Group;
use crate::job::Process;
use crate::object::Meta;
use crate::p2p::Context;
use crate::worker::block_on;

/// The leader of the other side, and the peer communicator and the tag by which to reach it.
pub struct RemoteLeader {
    pub comm: Arc<Comm>,
    pub process: Process,
    pub tag: i32,
}

impl Comm {
    /// Joins this group to another. Only `leader` calls `find_remote`; if that fails, so do all of its side.
    pub fn connect(&self, leader: usize, find_remote: impl FnOnce() -> Result<RemoteLeader>) -> Result<Comm> {
        let result = (self.rank() == leader).then(|| self.exchange_groups(find_remote()?));
        let result: Vec<_> = to_words(&self.bcast_result(result, leader)?).collect();
        let remote = self.group.derive(result[1..].iter().map(|&process| Process::from_bits(process)));
        require_disjoint(&self.group, &remote)?;
        let (context, remote) = (Context::from_bits(result[0]), Some(Arc::new(remote)));
        Ok(Comm::new(context, self.rank(), self.group.clone(), remote, self.meta.inherit()))
    }

    /// Swaps groups with the other leader. Returns the new context followed by the remote processes, as words.
    fn exchange_groups(&self, RemoteLeader { comm, process: remote_leader, tag }: RemoteLeader) -> Result<Vec<u8>> {
        if let Some(rank) = self.group.rank_of(remote_leader) {
            return Err(error!(Rank, "remote_leader is rank {rank} of the local group, but must be in the other"));
        }
        let offer = Context::allocate().to_bits();
        let mine = to_bytes([offer].into_iter().chain(self.group.members().iter().map(Process::to_bits)));
        let mut theirs =
            block_on(SetupChannel::new(comm.channel.context(), plane::LEADERS, tag)?.swap(&mine, remote_leader))?;
        if self.me() < remote_leader {
            theirs[..size_of::<u64>()].copy_from_slice(&offer.to_ne_bytes());
        }
        Ok(theirs)
    }

    /// Broadcasts the `result` that `leader` has, even if it is an error.
    fn bcast_result(&self, result: Option<Result<Vec<u8>>>, leader: usize) -> Result<Vec<u8>> {
        let (failure, mut bytes) = match result.unwrap_or(Ok(Vec::new())) {
            Ok(bytes) => (u64::MAX, bytes),
            Err(error) => (error.class() as u64, error.message().into()),
        };
        let mut header = to_bytes([failure, bytes.len() as u64]);
        self.team().bcast(&mut header, leader)?;
        let header: Vec<_> = to_words(&header).collect();
        bytes.resize(header[1] as usize, 0);
        self.team().bcast(&mut bytes, leader)?;
        match Class::ALL.get(header[0] as usize) {
            Some(&class) => Err(Error::new(class, format_args!("{}", String::from_utf8_lossy(&bytes)))),
            None => Ok(bytes),
        }
    }

    /// Collective over both groups, neither of them empty, and needs no parent.
    pub fn from_groups(local: &Arc<Group>, remote: &Arc<Group>, stringtag: &[u8]) -> Result<Comm> {
        require_disjoint(local, remote)?;
        let setup = SetupChannel::named(stringtag, plane::MEMBERS)?;
        let rank =
            local.rank_of(setup.me()).ok_or_else(|| error!(Group, "local_group must hold the calling process"))?;
        let context = block_on(setup.new_context(&everyone(local, Some(remote))))?;
        Ok(Comm::new(context, rank, local.clone(), Some(remote.clone()), Meta::new()))
    }

    /// One intracommunicator of both sides, in which the side that asks for it has the `high` ranks.
    pub fn merge(&self, high: bool) -> Result<Comm> {
        let (local, remote) = (&self.group, self.remote_group()?);
        let tie = self.team().swap(&[high.into()])? == [u8::from(high)];
        let (group, offset) = match if tie { goes_first(local, remote) } else { !high } {
            true => (local.union(remote), 0),
            false => (remote.union(local), remote.size()),
        };
        Ok(Comm::new(self.team().new_context()?, offset + self.rank(), Arc::new(group), None, self.meta.inherit()))
    }
}

fn require_disjoint(local: &Group, remote: &Group) -> Result<()> {
    match local.members().iter().find(|&process| remote.contains(process)) {
        Some(process) => {
            Err(error!(Group, "world rank {} is in both groups, but they must be disjoint", process.rank()))
        }
        None => Ok(()),
    }
}
