//! The requests for one rank's lock that its service makes on behalf of processes on other nodes.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;

use super::claims::Outcome;
use super::frames::LockRequest;
use super::lock::{LockKind, Ticket};
use super::region::SharedRegion;
use crate::base::collections::{HashMap, HashSet};
use crate::job::{Peer, Peers};

#[derive(Default)]
pub struct LockQueue {
    /// In the order in which the lock admits them.
    waiting: VecDeque<(Peer, Ticket, LockRequest)>,
    holding: HashMap<Peer, LockKind>,
    /// Those whose requests were denied, until they unlock.
    denied: HashSet<Peer>,
}

impl LockQueue {
    pub fn request(&mut self, region: &SharedRegion, from: Peer, request: LockRequest) {
        let block = region.own();
        // Counted before the ticket is taken, so that a local peer that releases the lock after that knows to tell us.
        block.remote_waiters.fetch_add(1, SeqCst);
        match request {
            LockRequest::InTurn(kind) => self.waiting.push_back((from, block.lock.request(kind), request)),
            LockRequest::Overtaking => self.waiting.push_front((from, block.lock.overtake(), request)),
        }
    }

    /// `None` if `from` neither holds the lock nor has been denied it.
    pub fn release(&mut self, region: &SharedRegion, from: Peer) -> Option<()> {
        let Some(kind) = self.holding.remove(&from) else { return self.denied.remove(&from).then_some(()) };
        if let Some(release) = region.own().lock.release(kind) {
            region.wake_next(region.own_index(), release);
        }
        Some(())
    }

    /// Settles the first request, if its turn has come or never may. A denied one keeps its place in the lock.
    pub fn settle_next(&mut self, region: &SharedRegion, peers: &Peers) -> Option<(Peer, Outcome)> {
        if peers.any_failed() {
            let mut askers = self.holding.keys().chain(self.waiting.iter().map(|(peer, ..)| peer));
            askers.any(|&peer| peers.has_failed(peer)).then(|| region.note_lost_lock());
        }
        let (block, &(peer, ticket, request)) = (region.own(), self.waiting.front()?);
        let outcome = if block.lock.try_enter(ticket) {
            self.holding.insert(peer, ticket.kind);
            let overtook = request == LockRequest::Overtaking && block.lock.has_writer_behind(ticket);
            if overtook { Outcome::Overtook } else { Outcome::Granted }
        } else if region.lock_health(peers, region.own_index()).is_err() {
            self.denied.insert(peer);
            Outcome::Denied
        } else {
            return None;
        };
        self.waiting.pop_front();
        block.remote_waiters.fetch_sub(1, SeqCst);
        Some((peer, outcome))
    }
}
