//! Puts one sender's frames back in order, for a network that may not keep it.

use std::collections::BTreeMap;

pub struct Order<T> {
    next: u32,
    early: BTreeMap<u32, T>,
}

impl<T> Default for Order<T> {
    fn default() -> Self {
        Order { next: 0, early: BTreeMap::new() }
    }
}

impl<T> Order<T> {
    /// Takes the message numbered `sequence`, and gives `ready` all whose turn has come. The numbers wrap.
    #[inline]
    pub fn admit(&mut self, sequence: u32, message: T, mut ready: impl FnMut(T)) {
        if sequence != self.next {
            self.early.insert(sequence, message);
            return;
        }
        let mut due = Some(message);
        while let Some(message) = due {
            ready(message);
            self.next = self.next.wrapping_add(1);
            due = if self.early.is_empty() { None } else { self.early.remove(&self.next) };
        }
    }

    /// The messages whose turn has not come.
    pub fn into_early(self) -> impl Iterator<Item = T> {
        self.early.into_values()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{RngAlgorithm, TestRng, TestRunner};

    use super::*;

    #[test]
    fn any_arrival_order_is_undone_even_where_the_numbers_wrap() {
        let shuffled = Just((0..40).collect::<Vec<u32>>()).prop_shuffle();
        let mut runner = TestRunner::new_with_rng(Default::default(), TestRng::deterministic_rng(RngAlgorithm::ChaCha));
        let in_order = |arrivals: Vec<u32>| {
            let first = u32::MAX - 20;
            let (mut order, mut delivered) = (Order { next: first, early: BTreeMap::new() }, Vec::new());
            for message in arrivals {
                order.admit(first.wrapping_add(message), message, |message| delivered.push(message));
            }
            prop_assert_eq!(delivered, (0..40).collect::<Vec<_>>());
            prop_assert!(order.early.is_empty());
            Ok(())
        };
        runner.run(&shuffled, in_order).unwrap();
    }
}
