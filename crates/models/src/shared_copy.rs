//! The two sides of a bulk transfer, sharing out its units.

use std::iter::from_fn;

use loom::thread;

use crate::claim::{Claim, End, SERIALS};
use crate::sync::AtomicU64;
use crate::{explore, leak};

/// The units that one side gets, in rising order, if it takes two at a time until none is left.
fn drain(claim: Claim, end: End) -> Vec<usize> {
    let mut units: Vec<_> = from_fn(|| claim.take(end, 2)).flatten().collect();
    assert!(!claim.has_free());
    units.sort();
    units
}

#[test]
fn each_unit_goes_to_exactly_one_side() {
    explore(4, || {
        let word = leak(AtomicU64::new(0));
        let claim = Claim::open(word, 1, 1..6).unwrap();
        let sender = thread::spawn(|| drain(Claim::join(word, 1), End::Back));
        assert_eq!([drain(claim, End::Front), sender.join().unwrap()].concat(), [1, 2, 3, 4, 5]);
    });
}

/// The second transfer has the same range, so only its serial number tells it from the first.
#[test]
fn a_late_sender_takes_nothing_from_a_later_transfer() {
    explore(4, || {
        let word = leak(AtomicU64::new(0));
        let first = Claim::open(word, SERIALS - 1, 0..3).unwrap();
        let sender = thread::spawn(|| drain(Claim::join(word, SERIALS - 1), End::Back));
        let received = drain(first, End::Front);
        let second = Claim::open(word, 0, 0..3).expect("the first transfer is done with the word");
        assert_eq!([received, sender.join().unwrap()].concat(), [0, 1, 2]);
        assert_eq!(drain(second, End::Front), [0, 1, 2]);
    });
}

#[test]
fn a_word_is_not_reopened_while_it_has_free_units() {
    explore(4, || {
        let word = leak(AtomicU64::new(0));
        Claim::open(word, 1, 0..3).unwrap();
        let sender = thread::spawn(|| drain(Claim::join(word, 1), End::Front));
        let second = Claim::open(word, 2, 0..3);
        assert_eq!(sender.join().unwrap(), [0, 1, 2]);
        assert!(second.is_none_or(|second| drain(second, End::Front) == [0, 1, 2]));
    });
}
