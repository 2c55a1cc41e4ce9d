//! PMI's description of where the ranks run, such as `(vector,(0,4,2))`. Parsing is pure, and takes any text.
//!
//! An item is `(first node,nodes,ranks per node)`, the node of one rank, or `[items]xN`. The whole list repeats until
//! all ranks are placed. Time and memory are bounded by the length of the text plus the number of ranks.

const DEEPEST_NESTING: usize = 16;

/// The node of each of `size` ranks, or `None` if `text` is no mapping.
pub fn parse(text: &str, size: usize) -> Option<Vec<u32>> {
    let mut parser = Parser { rest: text.strip_prefix("(vector,")?, nodes: Vec::with_capacity(size), size };
    parser.list(0)?;
    parser.expect(')')?;
    parser.repeat(0, size);
    parser.rest.is_empty().then_some(parser.nodes)
}

struct Parser<'a> {
    rest: &'a str,
    /// Never longer than `size`.
    nodes: Vec<u32>,
    size: usize,
}

impl Parser<'_> {
    fn expect(&mut self, symbol: char) -> Option<()> {
        self.rest = self.rest.strip_prefix(symbol)?;
        Some(())
    }

    fn number(&mut self) -> Option<u32> {
        let (digits, rest) = self.rest.split_at(self.rest.find(|c: char| !c.is_ascii_digit())?);
        self.rest = rest;
        digits.parse().ok()
    }

    fn count_after(&mut self, symbol: char) -> Option<u32> {
        self.expect(symbol)?;
        self.number().filter(|&count| count > 0)
    }

    fn list(&mut self, depth: usize) -> Option<()> {
        self.item(depth)?;
        while self.expect(',').is_some() {
            self.item(depth)?;
        }
        Some(())
    }

    fn item(&mut self, depth: usize) -> Option<()> {
        if self.expect('(').is_some() {
            let (first, nodes, ranks) = (self.number()?, self.count_after(',')?, self.count_after(',')?);
            self.place((first..first.checked_add(nodes)?).flat_map(|node| std::iter::repeat_n(node, ranks as usize)));
            self.expect(')')
        } else if depth < DEEPEST_NESTING && self.expect('[').is_some() {
            let start = self.nodes.len();
            self.list(depth + 1)?;
            self.expect(']')?;
            let times = self.count_after('x')?;
            self.repeat(start, times as usize);
            Some(())
        } else {
            self.number().map(|node| self.place([node].into_iter()))
        }
    }

    fn place(&mut self, nodes: impl Iterator<Item = u32>) {
        self.nodes.extend(nodes.take(self.size - self.nodes.len()));
    }

    /// Makes the ranks placed from `start` on occur `times` times in all.
    fn repeat(&mut self, start: usize, times: usize) {
        let period = self.nodes.len() - start;
        for rank in self.nodes.len()..start.saturating_add(period.saturating_mul(times)).min(self.size) {
            self.nodes.push(self.nodes[rank - period]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::parse;
    use crate::launch::{NodeMap, Rank};
    use crate::testing::fuzz;

    #[test]
    fn mappings_expand_and_repeat() {
        assert_eq!(parse("(vector,(0,2,2))", 6).unwrap(), [0, 0, 1, 1, 0, 0]);
        assert_eq!(parse("(vector,(0,1,3),(1,2,1))", 4).unwrap(), [0, 0, 0, 1]);
        assert_eq!(parse("(vector,[(0,2,1),[5]x2]x2,3)", 10).unwrap(), [0, 1, 5, 5, 0, 1, 5, 5, 3, 0]);
        assert_eq!(parse("(vector,[(0,4000000000,4000000000)]x4000000000)", 2).unwrap(), [0, 0]);
    }

    #[test]
    fn anything_else_is_no_mapping() {
        let deep = format!("(vector,{}0{})", "[".repeat(100_000), "]x1".repeat(100_000));
        for text in ["", "(vector,)", "(vector,(0,0,1))", "(vector,(0,1,1)", "(vector,0))", "(vector,[0])", &deep] {
            assert_eq!(parse(text, 4), None);
        }
    }

    #[test]
    fn fuzz_pmi_mappings() {
        const SAMPLES: [&str; 3] = ["(vector,(0,2,2))", "(vector,[(0,2,1),[5]x2]x2,3)", "(vector,1,0,(1,3,2),0)"];
        let mut parsed = std::collections::BTreeSet::new();
        fuzz::run(2000, |rng| {
            let (mut text, size) = (SAMPLES[rng.usize(..SAMPLES.len())].into(), rng.usize(1..40));
            fuzz::damage(rng, &mut text, &["(", ")", "[", "]x", ",", "é", ",(1,2,3)", ",[7]x3"]);
            let Some(nodes) = parse(&String::from_utf8_lossy(&text), size) else { return };
            let map = NodeMap::new(nodes.clone());
            let beside_first = |rank: usize| map.node_of(Rank(rank as u32)) == 0;
            assert!(nodes.len() == size && (0..size).all(|rank| beside_first(rank) == (nodes[rank] == nodes[0])));
            parsed.insert(text);
        });
        fuzz::assert_reached(parsed.len() > SAMPLES.len(), "a damaged mapping that parses");
    }
}
