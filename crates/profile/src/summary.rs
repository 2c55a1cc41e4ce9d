//! A report as one screen of text.

use crate::report::{RankRow, Report};
use crate::times::Split;
use crate::words::{self, percent, printable, ratio, seconds};

const WIDTH: usize = 110;
const FINDINGS: usize = 4;
const RANK_ROWS: usize = 6;
const SITE_ROWS: usize = 8;
/// C++ has names of hundreds of characters.
const LONGEST_LOCATION: usize = 48;

pub const NO_FINDINGS: &str = "Nothing stands out: no imbalance, late rank, flood of tiny messages, long queue, shared \
                               core or idle RDMA device costs much of the job's time.";

pub fn render(report: &Report) -> String {
    let mut lines = vec![format!("profile of {}: {}", report.program, report.extent())];
    lines.extend(report.cautions().iter().flat_map(|caution| wrap(caution, "")));
    lines.push(String::new());
    for finding in report.findings.iter().take(FINDINGS) {
        lines.push(finding.headline.clone());
        lines.extend(wrap(&finding.detail, "  "));
    }
    match report.findings.len() {
        0 => lines.extend(wrap(NO_FINDINGS, "")),
        1..=FINDINGS => {}
        all => lines.push(format!("The page and the JSON have {} more.", words::several(all - FINDINGS, "finding"))),
    }
    for table in [rank_table(report), site_table(report)] {
        lines.push(String::new());
        lines.extend(table);
    }
    Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n")
}

fn wrap(text: &str, indent: &str) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| line.len() + word.len() < WIDTH) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(format!("{indent}{word}")),
        }
    }
    lines
}

/// Aligns the first column to the left, and the others to the right.
fn align<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> Vec<String> {
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; COLUMNS]| {
        let rest = row.iter().zip(widths).skip(1).map(|(cell, width)| format!("  {cell:>width$}"));
        format!("{:1$}{2}", row[0], widths[0], String::from_iter(rest)).trim_end().to_string()
    };
    rows.iter().map(line).collect()
}

/// Groups the ranks whose times divide alike, as finely as the rows allow.
fn similar(ranks: &[RankRow]) -> Vec<Vec<&RankRow>> {
    let within = |tolerance: f64| {
        let mut groups = Vec::<Vec<&RankRow>>::new();
        for row in ranks {
            let is_near = |group: &&mut Vec<&RankRow>| {
                let pairs = group[0].time.shares().into_iter().zip(row.time.shares());
                { pairs }.all(|(one, other)| (one - other).abs() <= tolerance)
            };
            match groups.iter_mut().find(is_near) {
                Some(group) => group.push(row),
                None => groups.push(vec![row]),
            }
            (groups.len() <= RANK_ROWS).then_some(())?;
        }
        Some(groups)
    };
    [0.03, 0.06, 0.1, 0.2, 0.4].into_iter().find_map(within).unwrap_or_else(|| vec![ranks.iter().collect()])
}

fn rank_table(report: &Report) -> Vec<String> {
    let mut rows = vec![["Time of a rank", "outside MPI", "moving data", "waiting", "waited for"].map(String::from)];
    for group in similar(&report.ranks) {
        let (sum, count) = (group.iter().map(|row| row.time).sum::<Split>(), group.len() as f64);
        let cell = |part: f64| format!("{} {:>4}", seconds(part / count), percent(ratio(part, sum.total())));
        let label = words::ranks_in_runs(&Vec::from_iter(group.iter().map(|row| row.rank)), 3);
        let caused = seconds(group.iter().map(|row| row.caused).sum::<f64>() / count);
        rows.push([format!("  {label}"), cell(sum.outside), cell(sum.moving), cell(sum.waiting), caused]);
    }
    align(&rows)
}

fn site_table(report: &Report) -> Vec<String> {
    let heading = ["Call sites, all ranks together", "share", "calls", "bytes", "moving data", "waiting", "most for"];
    let mut rows = vec![heading.map(String::from)];
    let shown = &report.sites[..report.sites.len().min(SITE_ROWS)];
    let width = shown.iter().map(|row| row.site.function.len()).max().unwrap_or(0).min(LONGEST_LOCATION);
    for row in shown {
        let location = match row.location.char_indices().nth(LONGEST_LOCATION) {
            Some((end, _)) => format!("{}...", &row.location[..end]),
            None => row.location.clone(),
        };
        rows.push([
            format!("  {:width$}  {location}", row.site.function),
            percent(ratio(row.moving + row.waiting, report.time.total())),
            words::count(row.calls),
            if row.bytes == 0 { String::new() } else { words::bytes(row.bytes as f64) },
            seconds(row.moving),
            seconds(row.waiting),
            row.waits_for.map_or(String::new(), |rank| format!("rank {rank}")),
        ]);
    }
    align(&rows)
}
