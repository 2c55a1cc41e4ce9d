//! The lock of one rank's window: a reader-writer ticket lock, which admits requests in the order of their arrival.
//!
//! A ticket is the count of the requests before it. A writer enters when all of those have left, and a reader when the
//! writers among them have. No function here waits, so a process can hold a ticket on behalf of one on another node.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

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
    pub fn request(&self, kind: LockKind) -> Ticket {
        Ticket { kind, before: self.requested.fetch_add(kind.unit(), SeqCst) }
    }

    pub fn admits(&self, ticket: Ticket) -> bool {
        !ticket.kind.conflicts(ticket.before, self.released.load(SeqCst))
    }

    /// Returns whether a request is waiting. The caller then has to wake its process.
    pub fn release(&self, kind: LockKind) -> bool {
        let released = self.released.fetch_add(kind.unit(), SeqCst).wrapping_add(kind.unit());
        kind.conflicts(self.requested.load(SeqCst), released)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 64, ..ProptestConfig::default() })]

        /// A request is admitted exactly when no earlier one that conflicts with it is left, also as the counts wrap.
        #[test]
        fn admits_in_the_order_of_arrival(
            start in prop::sample::select(vec![0, u32::MAX as u64 - 9, u64::MAX - 9]),
            steps in prop::collection::vec((0..5u8, any::<usize>()), 1..200),
        ) {
            let lock = TicketLock { requested: start.into(), released: start.into() };
            let (mut queue, mut holders) = (Vec::<Ticket>::new(), 0);
            for (step, choice) in steps {
                match step {
                    0 => queue.push(lock.request(LockKind::Exclusive)),
                    1 | 2 => queue.push(lock.request(LockKind::Shared)),
                    _ if holders > 0 => {
                        let waiting = queue.len() > holders;
                        prop_assert_eq!(lock.release(queue.remove(choice % holders).kind), waiting);
                    }
                    _ => {}
                }
                let readers = queue.iter().take_while(|ticket| ticket.kind == LockKind::Shared).count();
                holders = readers.max(1).min(queue.len());
                for (position, &ticket) in queue.iter().enumerate() {
                    prop_assert_eq!(lock.admits(ticket), position < holders);
                }
            }
        }
    }
}
