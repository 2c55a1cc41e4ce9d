//! The locks on other nodes that this process has asked for, and whether they have been granted.
//!
//! A request may be *followed*: the origin goes on sending, and the target holds all its frames back until the grant. So
//! a short epoch takes one round trip. Only a few frames may follow, because the target has to keep them.

use crate::base::collections::HashMap;
use crate::job::Peer;

/// The most bytes that follow the pending requests to one target.
pub const FOLLOWING: usize = 4 << 10;
/// What a frame that is held back costs its target beyond its payload.
const FRAME_OVERHEAD: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Granted,
    /// Granted ahead of a waiting writer.
    Overtook,
    /// A process that may hold the lock has failed.
    Denied,
}

#[derive(Clone, Copy)]
pub struct Claim {
    pub rank: usize,
    /// `None` until the target has replied.
    pub outcome: Option<Outcome>,
}

/// The followed requests to one target that are still pending.
#[derive(Default)]
struct Followed {
    windows: Vec<u64>,
    bytes: usize,
}

#[derive(Default)]
pub struct Claims {
    by_window: HashMap<u64, HashMap<Peer, Claim>>,
    followed: HashMap<Peer, Followed>,
}

impl Claims {
    /// Enters a claim on the lock of `rank`, which is `peer`. Returns whether it is new, and so has to be sent.
    pub fn enter(&mut self, window: u64, peer: Peer, rank: usize, is_followed: bool) -> bool {
        let is_new = self.by_window.entry(window).or_default().try_insert(peer, Claim { rank, outcome: None }).is_ok();
        if is_new && is_followed {
            self.followed.entry(peer).or_default().windows.push(window);
        }
        is_new
    }

    /// Records the target's reply, unless the claim has had one.
    pub fn settle(&mut self, window: u64, peer: Peer, outcome: Outcome) {
        if let Some(claim) = self.by_window.get_mut(&window).and_then(|claims| claims.get_mut(&peer)) {
            claim.outcome.get_or_insert(outcome);
        }
        if let Some(Followed { windows, .. }) = self.followed.get_mut(&peer) {
            windows.retain(|&other| other != window);
            if windows.is_empty() {
                self.followed.remove(&peer);
            }
        }
    }

    /// `None` while a request is pending. An epoch that has asked for no lock needs none, which counts as a grant.
    pub fn outcome(&self, window: u64, peer: Peer) -> Option<Outcome> {
        let claim = self.by_window.get(&window).and_then(|claims| claims.get(&peer));
        claim.map_or(Some(Outcome::Granted), |claim| claim.outcome)
    }

    /// Counts a frame of `len` bytes for `to`, unless it has to wait for a grant.
    #[inline]
    pub fn make_room(&mut self, to: Peer, len: usize) -> bool {
        let Some(Followed { bytes, .. }) = self.followed.get_mut(&to) else { return true };
        let total = *bytes + len + FRAME_OVERHEAD;
        if total <= FOLLOWING {
            *bytes = total;
        }
        total <= FOLLOWING
    }

    /// The window and target of each followed request that is pending.
    pub fn pending(&self) -> impl Iterator<Item = (u64, Peer)> {
        self.followed.iter().flat_map(|(&peer, followed)| followed.windows.iter().map(move |&window| (window, peer)))
    }

    /// The ranks of a window that have a claim.
    pub fn ranks(&self, window: u64) -> Vec<usize> {
        self.by_window.get(&window).into_iter().flat_map(HashMap::values).map(|claim| claim.rank).collect()
    }

    pub fn remove(&mut self, window: u64, peer: Peer) {
        self.by_window.get_mut(&window).and_then(|claims| claims.remove(&peer));
    }

    /// Removes all claims in a window, and returns them.
    pub fn take(&mut self, window: u64) -> impl Iterator<Item = Claim> + use<> {
        self.by_window.remove(&window).into_iter().flat_map(HashMap::into_values)
    }

    /// Gives up the pending requests to a peer that has failed.
    pub fn forget(&mut self, peer: Peer) {
        self.followed.remove(&peer);
    }
}
