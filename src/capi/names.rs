//! Finds the program's names for what a hang report mentions.

use super::prelude::*;
use crate::comm::Comm;
use crate::diagnosis::{NamedComm, ObjectNames};
use crate::p2p::Context;

pub struct Handles;

/// The live communicator that `context` belongs to.
pub fn comm_of(context: Context) -> Option<Arc<Comm>> {
    abi::find(|comm: &Comm| comm.channel.context().on_plane(0) == context.on_plane(0))
}

/// A communicator without a name gets one that is the same on all its ranks.
fn name(comm: &Comm) -> String {
    Some(comm.meta.name())
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| format!("communicator #{} of {} ranks", comm.channel.context().number(), comm.size()))
}

impl ObjectNames for Handles {
    fn communicator(&self, context: Context) -> Option<NamedComm> {
        comm_of(context).map(|comm| NamedComm { name: name(&comm), channel: comm.channel.clone() })
    }

    fn object(&self, handle: isize) -> Option<String> {
        let window = || abi::lookup_meta(Kind::Win, handle).map(|meta| meta.name()).filter(|name| !name.is_empty());
        abi::lookup::<Comm>(handle).map(|comm| name(&comm)).or_else(window)
    }
}
