//! How the processes of a node meet.

use std::os::fd::AsFd;

use super::node::{Node, failure};
use crate::error;
use crate::error::Result;
use crate::process::Process;
use crate::sys::handover::{self, Host, Invitation};
use crate::sys::segment::Segment;

/// The first half of joining a node. The first process creates the segment, and the job's launcher carries its
/// invitation to the others.
pub struct Gathering {
    me: Process,
    neighbours: Box<[Process]>,
    host: Option<Host>,
}

impl Gathering {
    /// `neighbours` are the node's processes in ascending order, `me` among them.
    pub fn begin(me: Process, neighbours: &[Process]) -> Result<Self> {
        if neighbours.len() > u16::MAX as usize {
            return Err(error!(Other, "a node holds at most {} ranks, not {}", u16::MAX, neighbours.len()));
        }
        let hosts = neighbours.len() > 1 && neighbours[0] == me;
        let host = hosts.then(Host::listen).transpose().map_err(failure("open a socket for the node's other ranks"))?;
        Ok(Gathering { me, neighbours: neighbours.into(), host })
    }

    /// What the other processes need from this one, if anything.
    pub fn invitation(&self) -> Option<&[u8]> {
        self.host.as_ref().map(|host| &host.invitation()[..])
    }

    /// Returns once every process of the node has joined. `invitation_of` fetches another's invitation.
    pub fn join(self, invitation_of: impl FnOnce(Process) -> Result<Vec<u8>>, single_copy: bool) -> Result<Node> {
        let first = self.neighbours[0];
        let segment = if first == self.me {
            let segment = Segment::create().map_err(failure("create shared memory"))?;
            segment.extend(Node::front_size(self.neighbours.len())).map_err(failure("create shared memory"))?;
            if let Some(host) = self.host {
                host.serve(segment.as_fd(), self.neighbours.len() - 1).map_err(failure("share memory"))?;
            }
            segment
        } else {
            let invitation = Invitation::try_from(invitation_of(first)?)
                .map_err(|_| error!(Other, "the launcher damaged the address of rank {}", first.0))?;
            handover::fetch(&invitation).map_err(failure(&format!("get shared memory from rank {}", first.0)))?.into()
        };
        let mut node = Node::new(segment, self.me, self.neighbours)?;
        node.introduce(single_copy);
        Ok(node)
    }
}
