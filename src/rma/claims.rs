//! The locks on other nodes that this process has asked for, and whether they have been granted.

use crate::base::collections::HashMap;
use crate::job::Peer;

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

#[derive(Default)]
pub struct Claims {
    by_window: HashMap<u64, HashMap<Peer, Claim>>,
}

impl Claims {
    /// Enters a claim on the lock of `rank`, which is `peer`. Returns whether it is new, and so has to be sent.
    pub fn enter(&mut self, window: u64, peer: Peer, rank: usize) -> bool {
        self.by_window.entry(window).or_default().try_insert(peer, Claim { rank, outcome: None }).is_ok()
    }

    /// Records the target's reply, unless the claim has had one.
    pub fn settle(&mut self, window: u64, peer: Peer, outcome: Outcome) {
        if let Some(claim) = self.by_window.get_mut(&window).and_then(|claims| claims.get_mut(&peer)) {
            claim.outcome.get_or_insert(outcome);
        }
    }

    /// `None` while a request is pending. An epoch that has asked for no lock needs none, which counts as a grant.
    pub fn outcome(&self, window: u64, peer: Peer) -> Option<Outcome> {
        let claim = self.by_window.get(&window).and_then(|claims| claims.get(&peer));
        claim.map_or(Some(Outcome::Granted), |claim| claim.outcome)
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
}
