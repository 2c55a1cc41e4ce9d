//! The statuses of ranks as a table for people, with ranks that wait alike in one row.
//!
//! The `volley` command compiles this file too.

use std::collections::HashMap;
use std::fmt::Write;
use std::time::{SystemTime, UNIX_EPOCH};

use volley_profile::words;

use super::rank_status::{PEER, RankStatus, RankWait};

const ROWS: usize = 16;

pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs())
}

/// The name of a process's program, fit to print.
pub fn program(pid: u32) -> String {
    let name = std::fs::read(format!("/proc/{pid}/comm")).unwrap_or_default();
    String::from_utf8_lossy(&name).trim_end().replace(char::is_control, "?")
}

/// How a row names a peer of all its ranks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum PeerName {
    Same(i32),
    /// At this distance from each rank.
    Offset(i32),
}

type RowKey<'a> = Option<(&'a str, Vec<PeerName>)>;

/// `statuses` are in the order of their ranks, and `now` is as from [`now`].
pub fn render(statuses: &[RankStatus], now: u64) -> String {
    let rows = group(statuses);
    let labels: Vec<_> = rows.iter().take(ROWS).map(|(_, members)| label(members)).collect();
    let width = labels.iter().map(String::len).max().unwrap_or(0);
    let mut table = String::new();
    for ((key, members), label) in rows.iter().zip(labels) {
        let text =
            key.as_ref().map_or("not waiting in MPI".to_string(), |(text, peers)| describe(text, peers, members, now));
        for (line, label) in text.lines().zip([label.as_str()].into_iter().chain(std::iter::repeat(""))) {
            let _ = writeln!(table, "  {label:width$}  {line}");
        }
    }
    let others: usize = rows.iter().skip(ROWS).map(|(_, members)| members.len()).sum();
    if others > 0 {
        let _ = writeln!(table, "  and {others} more ranks, in {} other states", rows.len() - ROWS);
    }
    table
}

/// Puts equal statuses in one row, in the order of their first ranks. A peer is named by its rank or by its distance,
/// whichever more statuses have in common.
fn group<'a>(statuses: &'a [RankStatus]) -> Vec<(RowKey<'a>, Vec<&'a RankStatus>)> {
    let ways = |wait: &'a RankWait| {
        wait.peers.iter().enumerate().map(move |(index, &[peer, own])| {
            [PeerName::Same(peer), PeerName::Offset(peer.wrapping_sub(own))].map(|peer| (&*wait.text, index, peer))
        })
    };
    let mut suited = HashMap::<_, usize>::new();
    for way in statuses.iter().flat_map(|status| &status.wait).flat_map(ways).flatten() {
        *suited.entry(way).or_default() += 1;
    }
    let better = |[same, offset]: [(&'a str, usize, PeerName); 2]| {
        if suited[&offset] > suited[&same] { offset.2 } else { same.2 }
    };
    let (mut rows, mut places) = (Vec::new(), HashMap::new());
    for status in statuses {
        let key: RowKey = status.wait.as_ref().map(|wait| (&*wait.text, ways(wait).map(better).collect()));
        let place = *places.entry(key.clone()).or_insert(rows.len());
        if place == rows.len() {
            rows.push((key, Vec::new()));
        }
        rows[place].1.push(status);
    }
    rows
}

fn describe(text: &str, peers: &[PeerName], members: &[&RankStatus], now: u64) -> String {
    let waits = || members.iter().flat_map(|status| &status.wait);
    let name = |peer: &PeerName| match *peer {
        PeerName::Same(rank) => format!("rank {rank}"),
        PeerName::Offset(offset) => {
            format!("its own rank {} {}", if offset < 0 { '-' } else { '+' }, offset.unsigned_abs())
        }
    };
    let text = peers.iter().fold(text.to_string(), |text, peer| text.replacen(PEER, &name(peer), 1));
    let span = |value: &dyn Fn(&RankWait) -> u64| match (waits().map(value).min(), waits().map(value).max()) {
        (Some(least), Some(most)) if least < most => format!("{least} to {most}"),
        (least, _) => least.unwrap_or(0).to_string(),
    };
    let seconds = span(&|wait| now.saturating_sub(wait.since));
    let (posted, unexpected) = (span(&|wait| wait.posted), span(&|wait| wait.unexpected));
    format!("{text}\nfor {seconds} s; {posted} posted, {unexpected} unexpected")
}

fn label(members: &[&RankStatus]) -> String {
    words::ranks(&Vec::from_iter(members.iter().map(|status| status.process)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn receiving(size: i32, source: impl Fn(i32) -> i32) -> String {
        let wait = |rank| RankWait {
            since: 10,
            text: format!("from {PEER}"),
            peers: vec![[source(rank), rank]],
            ..RankWait::default()
        };
        let statuses: Vec<_> =
            (0..size).map(|rank| RankStatus { process: rank as u32, pid: 0, wait: Some(wait(rank)) }).collect();
        render(&statuses, 12)
    }

    fn rows(table: &str) -> Vec<String> {
        table.lines().step_by(2).map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    #[test]
    fn a_thousand_ranks_that_do_alike_share_rows() {
        assert_eq!(
            receiving(1000, |_| 7),
            "  ranks 0-999  from rank 7\n               for 2 s; 0 posted, 0 unexpected\n"
        );
        assert_eq!(
            rows(&receiving(1000, |rank| (rank + 1) % 1000)),
            ["ranks 0-998 from its own rank + 1", "rank 999 from rank 0"]
        );
        let pairs = ["ranks 0-998 by 2 from its own rank + 1", "ranks 1-999 by 2 from its own rank - 1"];
        assert_eq!(rows(&receiving(1000, |rank| rank ^ 1)), pairs);
    }

    #[test]
    fn a_thousand_ranks_that_all_differ_fit_on_a_screen() {
        let table = receiving(1000, |rank| 3 * rank);
        assert!(table.lines().count() < 40 && table.ends_with("and 984 more ranks, in 984 other states\n"));
    }
}
