//! Duplicates, blocking or not. They get the groups and the topology, but not the hints; `capi` copies attributes.

use std::sync::Arc;

use super::Comm;
use crate::base::error::Result;
use crate::object::Info;
use crate::p2p::Context;
use crate::request::{self, Request, Status};

impl Comm {
    /// Costs one small broadcast.
    pub fn dup(&self) -> Result<Comm> {
        Ok(self.copy(self.team().new_context()?))
    }

    /// The duplicate exists at once, and has its final context when the request is complete.
    ///
    /// `info` is `Some` in a call that takes hints, even if this process gives none.
    pub fn idup(&self, info: Option<&Info>) -> (Arc<Comm>, Request) {
        let agreed = self.team().start_new_context();
        let copy = Arc::new(self.copy(Context::allocate()));
        let (pending, asserted) = (copy.clone(), info.map(|info| copy.hints.asserted(info)));
        let parent = self.health().clone();
        let request = request::spawn(0, async move {
            let context = agreed.await?.fitted(pending.spans_jobs());
            pending.channel.rebind(&pending.channel.with_context(context));
            pending.health().rebind(context);
            if let Some(asserted) = asserted {
                pending.agree_on(Some(&parent), asserted).await?;
            }
            Ok(Status::EMPTY)
        });
        (copy, request)
    }

    pub(super) fn copy(&self, context: Context) -> Comm {
        let copy = Comm::new(context, self.rank(), self.group.clone(), self.remote.clone(), self.meta.inherit());
        Comm { topology: self.topology.clone(), ..copy }
    }
}
