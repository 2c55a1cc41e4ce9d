//! Flow control: a cap on the memory that unexpected messages take.
//!
//! Past the cap, the receiver asks those who fill it to offer their messages and keep the data. A blocking send then
//! waits for its receive, while envelopes still get through, so a program can take its messages in any order.

use crate::base::collections::{HashMap, HashSet};
use crate::job::Peer;

/// What a waiting message costs beyond its payload.
const OVERHEAD: usize = 128;
/// What each sender may still add once the cap is reached, so that one flood does not stall bystanders.
const ALLOWANCE: usize = 64 << 10;

pub struct FlowControl {
    cap: usize,
    held: usize,
    /// What each sender has added since the cap was reached.
    excess: HashMap<Peer, usize>,
    /// The receivers that have throttled us.
    throttled_by: HashSet<Peer>,
}

impl FlowControl {
    pub fn new(cap: usize) -> Self {
        FlowControl { cap, held: 0, excess: HashMap::default(), throttled_by: HashSet::default() }
    }

    pub fn held(&self) -> usize {
        self.held
    }

    /// Counts a message of `len` bytes that waits here. Returns whether its sender is now to be throttled.
    #[inline]
    pub fn hold(&mut self, from: Peer, len: usize) -> bool {
        self.held += len + OVERHEAD;
        if self.held <= self.cap {
            return false;
        }
        let excess = self.excess.entry(from).or_default();
        let before = std::mem::replace(excess, *excess + len + OVERHEAD);
        before <= ALLOWANCE && *excess > ALLOWANCE
    }

    /// Counts such a message out, and calls `resume` for each sender that may go on.
    #[inline]
    pub fn release(&mut self, len: usize, resume: impl FnMut(Peer)) {
        self.held -= len + OVERHEAD;
        if !self.excess.is_empty() && self.held <= self.cap / 2 {
            self.excess.drain().filter(|&(_, excess)| excess > ALLOWANCE).map(|(from, _)| from).for_each(resume);
        }
    }

    pub fn set_throttled_by(&mut self, receiver: Peer, on: bool) {
        if on {
            self.throttled_by.insert(receiver);
        } else {
            self.throttled_by.remove(&receiver);
        }
    }

    #[inline]
    pub fn is_throttled_by(&self, receiver: Peer) -> bool {
        !self.throttled_by.is_empty() && self.throttled_by.contains(&receiver)
    }
}
