//! Groups against plain vectors.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::base::error::Class;
use crate::job::JobId;

fn named(rank: u32) -> Process {
    JobId(0).process(rank)
}

fn group(processes: &[u32]) -> Group {
    Group::new(processes.iter().copied().map(named).collect())
}

fn list(group: &Group) -> Vec<u32> {
    group.members().iter().map(|process| process.rank()).collect()
}

/// Distinct processes below 64: shuffled, or a rising or falling progression.
fn processes() -> impl Strategy<Value = Vec<u32>> {
    prop_oneof![
        proptest::sample::subsequence((0..12).collect::<Vec<u32>>(), 0..=12).prop_shuffle(),
        (0..8u32, 1..4u32, 0..8u32).prop_map(|(first, stride, len)| (0..len).map(|i| first + i * stride).collect()),
        (1..4u32, 0..8u32).prop_map(|(stride, len)| (0..len).rev().map(|i| i * stride).collect()),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn set_operations_agree_with_vectors(a in processes(), b in processes()) {
        let (left, right) = (group(&a), group(&b));
        let (both, only_a): (Vec<u32>, Vec<u32>) = a.iter().partition(|p| b.contains(p));
        let union: Vec<u32> = a.iter().chain(b.iter().filter(|p| !a.contains(p))).copied().collect();
        let likeness = match () {
            _ if a == b => Likeness::Identical,
            _ if both.len() == union.len() => Likeness::Similar,
            _ => Likeness::Unequal,
        };
        prop_assert_eq!(left.compare(&right), likeness);
        prop_assert_eq!(list(&left.intersection(&right)), both);
        prop_assert_eq!(list(&left.difference(&right)), only_a);
        prop_assert_eq!(list(&left.union(&right)), union);
        for process in 0..64 {
            prop_assert_eq!(left.rank_of(named(process)), a.iter().position(|&p| p == process));
        }
    }
}

#[test]
fn ranges_of_a_million_ranks_stay_ranges() {
    let world = Group::new(Members::range(named(0), 1, 1_000_000));
    let odd = world.include(Selection::Ranges(&[[999_999, 0, -2]])).unwrap();
    assert_eq!((odd.members().as_range(), odd.size()), (Some((named(999_999), -2)), 500_000));
    assert_eq!(odd.rank_of(named(1)), Some(499_999));
    assert_eq!(world.difference(&odd).members().as_range(), Some((named(0), 2)));
    assert!(odd.ranks.get().is_none());
}

#[test]
fn selections_keep_their_order_and_exclusions_the_groups() {
    let five = group(&[7, 3, 9, 1, 4]);
    assert_eq!(list(&five.include(Selection::Ranks(&[4, 0])).unwrap()), [4, 7]);
    assert_eq!(list(&five.exclude(Selection::Ranks(&[4, 0])).unwrap()), [3, 9, 1]);
    assert_eq!(list(&five.include(Selection::Ranges(&[[3, 0, -2], [0, 5, 4]])).unwrap()), [1, 3, 7, 4]);
}

#[test]
fn bad_selections_are_refused_at_once() {
    let class = |selection| group(&[0, 1, 2]).include(selection).err().unwrap().class();
    assert_eq!(class(Selection::Ranks(&[1, 1])), Class::Rank);
    assert_eq!(class(Selection::Ranks(&[-1])), Class::Rank);
    assert_eq!(class(Selection::Ranges(&[[0, i32::MAX, 1]])), Class::Rank);
    assert_eq!(class(Selection::Ranges(&[[i32::MAX, i32::MIN, i32::MIN]])), Class::Rank);
    assert_eq!(class(Selection::Ranges(&[[0, 0, 0]])), Class::Arg);
    assert_eq!(class(Selection::Ranges(&[[2, 0, 1]])), Class::Arg);
}
