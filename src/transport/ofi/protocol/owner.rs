//! What a port needs from its network, and what its operations are for.

use std::sync::Arc;

use crate::base::error::Error;
use crate::job::{Job, Process};
use crate::transport::network::mailbox::Mailbox;
use crate::transport::network::watcher::Watcher;

/// What an operation of a port's endpoint is for.
#[derive(Clone, Copy)]
pub struct Purpose {
    pub(super) peer: Process,
    pub(super) work: Work,
}

#[derive(Clone, Copy)]
pub(super) enum Work {
    /// The frame that has this place among those to the peer.
    Frame(u32),
    /// The put or get that has this place among those to the peer.
    Access(u32),
    Credits,
    /// Sends a piece of this offer.
    Serve(usize),
    /// Receives the piece of a fetch that begins at an offset.
    Pull {
        fetch: usize,
        offset: usize,
    },
}

/// Where a port gets the name of a peer's endpoint, or why there is none that its own can use.
pub type Names = Mailbox<(Process, Result<Vec<u8>, String>)>;

pub trait Owner: Sync {
    fn job(&self) -> &Job;

    fn watcher(&self) -> &Watcher;

    /// Starts to look up the name of the endpoint of a process's port, and does not wait for it.
    fn look_up(&'static self, process: Process, port: usize, answer_to: Arc<Names>);

    /// The error for a process that is out of reach.
    fn blame(&self, process: Process, cause: &str) -> Error;
}
