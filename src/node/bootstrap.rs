//! How the processes of a node come to share one file: the first creates it, and hands it to the others over a socket.

use std::os::fd::AsFd;

use super::memory::{Header, failure};
use crate::base::error::Result;
use crate::error;
use crate::job::Process;
use crate::sys::handover::{self, Host, Invitation};
use crate::sys::segment::Segment;

/// The job's launcher carries the first process's invitation to the others, between the two halves of this.
pub struct Bootstrap {
    first: Process,
    is_first: bool,
    processes: usize,
    host: Option<Host>,
}

impl Bootstrap {
    /// `processes` are the node's in ascending order, `me` among them.
    pub fn begin(me: Process, processes: &[Process]) -> Result<Self> {
        let (first, processes) = (processes[0], processes.len());
        if processes > u16::MAX as usize {
            return Err(error!(Other, "a node holds at most {} ranks, not {processes}", u16::MAX));
        }
        let hosts = processes > 1 && first == me;
        let host = hosts.then(Host::listen).transpose().map_err(failure("open a socket for the node's other ranks"))?;
        Ok(Bootstrap { first, is_first: first == me, processes, host })
    }

    /// What the other processes need from this one, if anything.
    pub fn invitation(&self) -> Option<&[u8]> {
        self.host.as_ref().map(|host| &host.invitation()[..])
    }

    /// `invitation_of` fetches another process's invitation.
    pub fn finish(self, invitation_of: impl FnOnce(Process) -> Result<Vec<u8>>) -> Result<Segment> {
        let first = self.first;
        if !self.is_first {
            let invitation = Invitation::try_from(invitation_of(first)?)
                .map_err(|_| error!(Other, "the launcher damaged the address of {first}"))?;
            return Ok(handover::fetch(&invitation)
                .map_err(failure(&format!("get shared memory from {first}")))?
                .into());
        }
        let segment = create_segment(self.processes)?;
        if let Some(host) = self.host {
            host.serve(segment.as_fd(), self.processes - 1).map_err(failure("share memory"))?;
        }
        Ok(segment)
    }
}

pub fn create_segment(processes: usize) -> Result<Segment> {
    let create =
        || Segment::create().and_then(|segment| segment.extend(Header::size(processes) as u64).map(|()| segment));
    create().map_err(failure("create shared memory"))
}
