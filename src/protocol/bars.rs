//! The contexts in which no operation may begin any more, and the peers from which no message will come.

use super::context::Context;
use crate::base::collections::{HashMap, HashSet};
use crate::base::error::{Error, Result};
use crate::job::Peer;

/// How much of a communicator's traffic is barred, and why.
#[derive(Clone)]
pub enum Bar {
    /// A collective call has failed in some rank.
    Collectives(Error),
    /// It has been revoked.
    All(Error),
}

/// A bar stays once its communicator is freed, so that late messages are dropped.
#[derive(Default)]
pub struct Bars {
    /// By the context on plane 0.
    contexts: HashMap<Context, Bar>,
    failed: HashSet<Peer>,
}

impl Bars {
    pub fn add(&mut self, context: Context, bar: Bar) {
        if !matches!(self.contexts.get(&context.on_plane(0)), Some(Bar::All(_))) {
            self.contexts.insert(context.on_plane(0), bar);
        }
    }

    #[inline(always)]
    fn cause(&self, context: u64) -> Option<&Error> {
        if self.contexts.is_empty() { None } else { self.look_up(Context::from_bits(context)) }
    }

    #[cold]
    fn look_up(&self, context: Context) -> Option<&Error> {
        match self.contexts.get(&context.on_plane(0))? {
            Bar::Collectives(cause) => context.is_collective().then_some(cause),
            Bar::All(cause) => Some(cause),
        }
    }

    #[inline(always)]
    pub fn is_barred(&self, context: u64) -> bool {
        self.cause(context).is_some()
    }

    #[inline(always)]
    pub fn check(&self, context: u64) -> Result<()> {
        self.cause(context).map_or(Ok(()), |cause| Err(cause.clone()))
    }

    pub fn note_failed(&mut self, peers: impl Iterator<Item = Peer>) {
        self.failed.extend(peers);
    }

    pub fn any_failed(&self) -> bool {
        !self.failed.is_empty()
    }

    #[inline(always)]
    pub fn has_failed(&self, peer: Peer) -> bool {
        self.any_failed() && self.failed.contains(&peer)
    }
}
