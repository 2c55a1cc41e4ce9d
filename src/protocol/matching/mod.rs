//! MPI's matching rules in amortized constant time, at any depth and with any mix of wildcards.
//!
//! Both queues start as plain first-in, first-out queues, because most programs receive in the order in which messages
//! come. Only an entry that a search has passed over moves to a hash index, so each is passed over once, and indexed
//! entries are always older than those still queued.

mod buckets;
mod fifo;
mod posted;
mod unexpected;

pub use posted::{Entry, Posted};
pub use unexpected::{Recallable, Unexpected};

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::protocol::{Envelope, Pattern};

    /// A receive's number, and the position that it has been told.
    impl Entry for (usize, &Cell<Option<u32>>) {
        fn note_position(&self, position: u32) {
            self.1.set(Some(position));
        }
    }

    impl Recallable for usize {
        type Key = usize;

        fn key(&self) -> Option<usize> {
            Some(*self)
        }
    }

    #[derive(Clone, Debug)]
    enum Event {
        Arrive(Envelope),
        Receive(Pattern),
        Probe(Pattern),
        Cancel(usize),
        Recall(usize),
    }

    fn event() -> impl Strategy<Value = Event> {
        let pattern = || (0..2u64, -1..3, -1..3).prop_map(|(context, source, tag)| Pattern::new(context, source, tag));
        prop_oneof![
            5 => (0..2u64, 0..3, 0..3).prop_map(|(context, source, tag)| Event::Arrive(Envelope::new(context, source, tag))),
            5 => pattern().prop_map(Event::Receive),
            1 => pattern().prop_map(Event::Probe),
            1 => (0..8usize).prop_map(Event::Cancel),
            1 => (0..8usize).prop_map(Event::Recall),
        ]
    }

    /// The rule as the standard words it.
    fn agree(pattern: Pattern, envelope: Envelope) -> bool {
        let crate::completion::Awaited::Receive { source, tag } = pattern.awaited() else { unreachable!() };
        pattern.context() == envelope.context
            && [-1, envelope.source()].contains(&source)
            && [-1, envelope.tag()].contains(&tag)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn matching_agrees_with_two_plain_lists(events in prop::collection::vec(event(), 0..300)) {
            let (positions, id_of) = (vec![Cell::new(None); events.len()], |(id, _)| id);
            let (mut posted, mut unexpected) = (Posted::default(), Unexpected::default());
            let (mut receives, mut messages) = (Vec::<(Pattern, usize)>::new(), Vec::<(Envelope, usize)>::new());
            for (id, event) in events.into_iter().enumerate() {
                match event {
                    Event::Arrive(envelope) => {
                        let expected = receives.iter().position(|&(pattern, _)| agree(pattern, envelope));
                        prop_assert_eq!(posted.take(envelope).map(id_of), expected.map(|at| receives.remove(at).1));
                        if expected.is_none() {
                            unexpected.push(envelope, id);
                            messages.push((envelope, id));
                        }
                    }
                    Event::Receive(pattern) => {
                        let expected = messages.iter().position(|&(envelope, _)| agree(pattern, envelope));
                        prop_assert_eq!(unexpected.take(pattern), expected.map(|at| messages.remove(at).1));
                        if expected.is_none() {
                            posted.push(pattern, (id, &positions[id]));
                            receives.push((pattern, id));
                        }
                    }
                    Event::Probe(pattern) => {
                        let expected = messages.iter().find(|&&(envelope, _)| agree(pattern, envelope));
                        prop_assert_eq!(unexpected.peek(pattern), expected.map(|(_, id)| id));
                    }
                    Event::Cancel(at) if at < receives.len() => {
                        let (_, id) = receives.remove(at);
                        prop_assert_eq!(posted.remove(positions[id].get(), |other| other.0 == id).map(id_of), Some(id));
                    }
                    Event::Recall(at) if at < messages.len() => {
                        let (_, id) = messages.remove(at);
                        prop_assert_eq!(unexpected.recall(id), Some(id));
                    }
                    Event::Cancel(_) | Event::Recall(_) => {}
                }
                prop_assert_eq!((posted.len(), unexpected.len()), (receives.len(), messages.len()));
            }
        }
    }
}
