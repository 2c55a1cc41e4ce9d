//! Which sleeping thread listens for arriving frames.
//!
//! One thread, the poller, sleeps on the process's bell and progresses every worker when it rings. The others each
//! sleep on a bell of their own, which only the completion of their requests rings. A poller that leaves appoints one
//! of them. A wait that never sleeps never comes here.

use std::ptr;

use crate::sys::bell::Bell;
use crate::sys::sync::Mutex;

/// Threads are known by their own bells.
#[derive(Default)]
struct Roles {
    poller: Option<&'static Bell>,
    followers: Vec<&'static Bell>,
}

impl Roles {
    fn is_poller(&self, thread: &Bell) -> bool {
        self.poller.is_some_and(|poller| ptr::eq(poller, thread))
    }
}

#[derive(Default)]
pub struct Sleepers(Mutex<Roles>);

/// One wait's place among the sleepers.
pub struct Seat<'a> {
    sleepers: &'a Sleepers,
    own: &'static Bell,
    appointed: bool,
}

impl<'a> Seat<'a> {
    pub fn new(sleepers: &'a Sleepers, own: &'static Bell) -> Self {
        Seat { sleepers, own, appointed: false }
    }

    /// Returns false at once if this thread is the poller, or can become it. Otherwise calls `watch` to have the
    /// thread's requests ring its bell, and sleeps if that finds them still pending.
    pub fn follow(&mut self, watch: impl FnOnce(&'static Bell) -> bool) -> bool {
        if self.appointed {
            return false;
        }
        let ticket = {
            let mut roles = self.sleepers.0.lock();
            if roles.poller.is_none() {
                (roles.poller, self.appointed) = (Some(self.own), true);
            }
            // A callback that the poller runs may wait in turn, and must not follow itself.
            if roles.is_poller(self.own) {
                return false;
            }
            roles.followers.push(self.own);
            self.own.arm()
        };
        if watch(self.own) {
            self.own.sleep(ticket, None);
        }
        let mut roles = self.sleepers.0.lock();
        roles.followers.retain(|&follower| !ptr::eq(follower, self.own));
        self.appointed = roles.is_poller(self.own);
        true
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        if self.appointed {
            let mut roles = self.sleepers.0.lock();
            roles.poller = roles.followers.pop();
            roles.poller.inspect(|successor| successor.ring());
        }
    }
}
