//! The lock of one rank's window: a reader-writer ticket lock, which admits requests in the order of their arrival.
//!
//! A ticket is the count of the requests before it. A writer enters when all of those have left, and a reader when the
//! writers among them have. No function here waits, so a process can hold a ticket on behalf of one on another node.

use std::sync::atomic::Ordering::SeqCst;

use crate::sys::sync::AtomicU64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    Shared,
    Exclusive,
}

impl LockKind {
    /// Writers count in the lower half of a word and readers in the upper. Both words carry and wrap alike.
    fn unit(self) -> u64 {
        match self {
            LockKind::Shared => 1 << 32,
            LockKind::Exclusive => 1,
        }
    }

    /// Whether any request that is counted in `ahead` but not in `behind` excludes this kind.
    fn conflicts(self, ahead: u64, behind: u64) -> bool {
        match self {
            LockKind::Shared => ahead as u32 != behind as u32,
            LockKind::Exclusive => ahead != behind,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    pub kind: LockKind,
    before: u64,
}

/// All zeroes is a free lock.
#[derive(Default)]
#[repr(C)]
pub struct TicketLock {
    requested: AtomicU64,
    released: AtomicU64,
}

impl TicketLock {
    /// A free lock whose counts are at `count`.
    #[cfg(test)]
    pub fn starting_at(count: u64) -> Self {
        TicketLock { requested: AtomicU64::new(count), released: AtomicU64::new(count) }
    }

    pub fn request(&self, kind: LockKind) -> Ticket {
        Ticket { kind, before: self.requested.fetch_add(kind.unit(), SeqCst) }
    }

    pub fn admits(&self, ticket: Ticket) -> bool {
        !ticket.kind.conflicts(ticket.before, self.released.load(SeqCst))
    }

    /// Returns whether a request is waiting. The caller then has to wake its process. This writes `released`
    /// and then reads `requested`, and a waiter does the reverse, so at least one of the two sees the other.
    pub fn release(&self, kind: LockKind) -> bool {
        let released = self.released.fetch_add(kind.unit(), SeqCst).wrapping_add(kind.unit());
        kind.conflicts(self.requested.load(SeqCst), released)
    }
}
