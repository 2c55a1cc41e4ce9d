//! The requests that the program has freed while they were under way. Leaving a communicator or a session waits for them.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::handle::Request;
use crate::base::error::Result;
use crate::base::per_process::PerProcess;

static FREED: PerProcess<Mutex<Freed>> =
    PerProcess::new(Mutex::new(Freed { by_context: BTreeMap::new(), count: 0, next_purge: 0 }));

#[derive(Default)]
struct Freed {
    by_context: BTreeMap<u64, Vec<Request>>,
    /// Those that are complete are dropped whenever the count has doubled, which takes constant time for each.
    count: usize,
    next_purge: usize,
}

impl Request {
    /// Gives up a request of any kind, in any state.
    pub fn free(self) -> Result<()> {
        self.release().map(|unfinished| unfinished.into_iter().for_each(keep))
    }
}

fn keep(request: Request) {
    let (mut freed, mut complete) = (FREED.lock(), Vec::new());
    freed.by_context.entry(request.context()).or_default().push(request);
    freed.count += 1;
    if freed.count >= freed.next_purge {
        freed.by_context.retain(|_, requests| {
            complete.extend(requests.extract_if(.., |request| request.is_complete()));
            !requests.is_empty()
        });
        freed.count = freed.by_context.values().map(Vec::len).sum();
        freed.next_purge = 2 * freed.count + 16;
    }
    // Dropping a persistent request may run the program's code, so that comes after the lock.
    drop(freed);
}

/// Whether operations may still go on in `context` whose requests were freed.
pub fn has_freed(context: u64) -> bool {
    FREED.lock().by_context.contains_key(&context)
}

/// Waits for those operations.
pub fn finish_freed_in(context: u64) {
    let requests = FREED.lock().by_context.remove(&context);
    requests.iter().flatten().for_each(Request::settle);
}

/// Waits for them in all contexts that are `wanted`.
pub fn finish_freed(wanted: impl Fn(u64) -> bool) {
    let contexts = Vec::from_iter(FREED.lock().by_context.keys().copied());
    contexts.into_iter().filter(|&context| wanted(context)).for_each(finish_freed_in);
}
