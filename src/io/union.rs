//! The union of layouts: the bytes of an aggregator's buffer that at least one rank accesses.

use crate::datatype::Layout;

/// The bytes that any of `parts` holds. No part may have a byte below `start`.
pub fn union<'a>(start: isize, parts: impl Iterator<Item = &'a Layout> + Clone) -> Layout {
    const BITS: usize = u64::BITS as usize;
    let len = parts.clone().map(|part| part.span().end.abs_diff(start)).max().unwrap_or(0);
    // One bit for each byte, and at least one more that is clear.
    let mut bits = vec![0u64; len / BITS + 1];
    for part in parts {
        part.runs(0..part.size()).for_each(|(offset, len)| {
            let (from, to) = (offset.abs_diff(start), offset.abs_diff(start) + len);
            let (head, tail) = (u64::MAX << (from % BITS), !(u64::MAX << (to % BITS)));
            match &mut bits[from / BITS..=to / BITS] {
                [first, whole @ .., last] => {
                    (*first, *last) = (*first | head, *last | tail);
                    whole.fill(u64::MAX);
                }
                within => within[0] |= head & tail,
            }
        });
    }
    let (mut edges, mut carry) = (Vec::new(), 0);
    for (index, word) in bits.into_iter().enumerate() {
        let mut changes = word ^ (word << 1 | carry);
        carry = word >> (BITS - 1);
        while changes != 0 {
            edges.push(index * BITS + changes.trailing_zeros() as usize);
            changes &= changes - 1;
        }
    }
    let runs = edges.as_chunks().0.iter().filter_map(|&[from, to]| Layout::run(to - from).shift(start + from as isize));
    Layout::concatenate(runs).expect("the parts did not overflow")
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn a_union_holds_exactly_the_bytes_of_its_parts(
            vectors in vec((0..200isize, 1..150usize, 1..5usize, 0..70isize), 1..4),
        ) {
            let vector = |&(at, len, count, gap)| Layout::run(len).repeat(count, len as isize + gap)?.shift(99 + at);
            let parts: Vec<Layout> = vectors.iter().filter_map(vector).collect();
            let bytes = |layout: &Layout| {
                Vec::from_iter(layout.runs(0..layout.size()).flat_map(|(at, len)| at..at + len as isize))
            };
            let expected: std::collections::BTreeSet<isize> = parts.iter().flat_map(bytes).collect();
            prop_assert_eq!(bytes(&union(99, parts.iter())), Vec::from_iter(expected));
        }
    }
}
