//! Which sleeping thread listens for arriving frames.
//!
//! One thread, the poller, sleeps on the process's doorbell and progresses every worker when it is woken. The others,
//! its followers, each sleep on a doorbell of their own, which only the completion of their requests wakes. A poller that
//! leaves appoints one of them. A wait that never sleeps never comes here.

use std::ptr;

use crate::sys::doorbell::Doorbell;
use crate::sys::sync::Mutex;

/// Threads are known by their own doorbells.
#[derive(Default)]
struct Roles {
    poller: Option<&'static Doorbell>,
    followers: Vec<&'static Doorbell>,
}

impl Roles {
    fn is_poller(&self, thread: &Doorbell) -> bool {
        self.poller.is_some_and(|poller| ptr::eq(poller, thread))
    }
}

#[derive(Default)]
pub struct Election(Mutex<Roles>);

impl Election {
    pub fn wake_followers(&self) {
        self.0.lock().followers.iter().for_each(|follower| follower.wake());
    }
}

/// One wait's part in the election.
pub struct Candidate<'a> {
    election: &'a Election,
    own: &'static Doorbell,
    elected: bool,
}

impl<'a> Candidate<'a> {
    pub fn new(election: &'a Election, own: &'static Doorbell) -> Self {
        Candidate { election, own, elected: false }
    }

    /// Returns false at once if this thread is the poller, or can become it. Otherwise calls `watch` to have the
    /// thread's requests wake its doorbell, and sleeps if that finds them still pending.
    pub fn follow(&mut self, watch: impl FnOnce() -> bool) -> bool {
        if self.elected {
            return false;
        }
        let count = {
            let mut roles = self.election.0.lock();
            if roles.poller.is_none() {
                (roles.poller, self.elected) = (Some(self.own), true);
            }
            // A callback that the poller runs may wait in turn, and must not follow itself.
            if roles.is_poller(self.own) {
                return false;
            }
            roles.followers.push(self.own);
            self.own.arm()
        };
        if watch() {
            self.own.sleep(count, None);
        }
        let mut roles = self.election.0.lock();
        roles.followers.retain(|&follower| !ptr::eq(follower, self.own));
        self.elected = roles.is_poller(self.own);
        true
    }
}

impl Drop for Candidate<'_> {
    fn drop(&mut self) {
        if self.elected {
            let mut roles = self.election.0.lock();
            roles.poller = roles.followers.pop();
            roles.poller.inspect(|successor| successor.wake());
        }
    }
}
