//! Slurm's short form of a list of hosts, such as `login,rack[1-2]n[01-16,20]`.

use crate::Result;

const MOST_HOSTS: usize = 1 << 20;

/// The entries in order, with any repeats.
pub fn expand(list: &str) -> Result<Vec<String>> {
    let malformed = || format!("{list:?} must have the form node[01-16,20], with at most {MOST_HOSTS} hosts");
    let mut in_brackets = false;
    let ends_entry = |letter| {
        in_brackets = letter == '[' || (in_brackets && letter != ']');
        letter == ',' && !in_brackets
    };
    let mut hosts = Vec::new();
    for entry in list.split(ends_entry).filter(|entry| !entry.is_empty()) {
        expand_entry("", entry, &mut hosts).ok_or_else(malformed)?;
    }
    Ok(hosts)
}

fn expand_entry(start: &str, rest: &str, hosts: &mut Vec<String>) -> Option<()> {
    let Some((before, rest)) = rest.split_once('[') else {
        hosts.push(format!("{start}{rest}"));
        return (hosts.len() <= MOST_HOSTS).then_some(());
    };
    let (ranges, rest) = rest.split_once(']')?;
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let numbers = first.parse::<u32>().ok()?..=last.parse().ok()?;
        for number in Some(numbers).filter(|numbers| !numbers.is_empty())? {
            expand_entry(&format!("{start}{before}{number:0width$}", width = first.len()), rest, hosts)?;
        }
    }
    Some(())
}
