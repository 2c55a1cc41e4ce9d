//! The keywords in the values of `--map-by`, `--rank-by` and `--bind-to`. As in Open MPI, letter case does not matter,
//! and a keyword may be cut short while it stays unambiguous.

use super::machine::Level;
use crate::Result;

const LEVELS: [(&str, Level); 8] = [
    ("hwthread", Level::HardwareThread),
    ("core", Level::Core),
    ("socket", Level::Socket),
    ("package", Level::Socket),
    ("numa", Level::Numa),
    ("l1cache", Level::L1Cache),
    ("l2cache", Level::L2Cache),
    ("l3cache", Level::L3Cache),
];

/// Other names that the launchers have for a keyword.
const SYNONYMS: [(&str, &str); 12] = [
    ("board", "machine"),
    ("cpulist", "cpu-list"),
    ("l1dcache", "l1cache"),
    ("l1ucache", "l1cache"),
    ("l2dcache", "l2cache"),
    ("l2ucache", "l2cache"),
    ("l3dcache", "l3cache"),
    ("l3ucache", "l3cache"),
    ("nm", "numa"),
    ("numanode", "numa"),
    ("skt", "socket"),
    ("thread", "hwthread"),
];

/// The one of `keywords` that `word` stands for.
pub fn keyword(word: &str, keywords: &[&'static str]) -> Result<&'static str> {
    let lower = word.trim().to_ascii_lowercase();
    let name = SYNONYMS.iter().find(|(synonym, _)| *synonym == lower).map_or(&*lower, |(_, name)| name);
    let completions: Vec<_> = keywords.iter().copied().filter(|keyword| keyword.starts_with(name)).collect();
    match completions[..] {
        [only] if !name.is_empty() => Ok(only),
        _ => Ok(completions
            .into_iter()
            .find(|&keyword| keyword == name)
            .ok_or_else(|| format!("{word:?} must be one of {}", keywords.join(", ")))?),
    }
}

/// The keyword that `word` stands for, among `first`, the names of levels, and `last`.
pub fn level_or(word: &str, first: &'static str, last: &[&'static str]) -> Result<&'static str> {
    keyword(word, &[&[first], &LEVELS.map(|(name, _)| name)[..], last].concat())
}

/// A keyword that names no smaller object, such as `slot` or `node`, stands for the machine.
pub fn level(keyword: &str) -> Level {
    LEVELS.iter().find(|(name, _)| *name == keyword).map_or(Level::Machine, |&(_, level)| level)
}

pub fn count(text: &str) -> Result<usize> {
    match text.trim().parse::<u16>() {
        Ok(count @ 1..) => Ok(count.into()),
        _ => Err(format!("{text:?} must be a whole number from 1 to {}", u16::MAX).into()),
    }
}
